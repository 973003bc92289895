package mps

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/hostmem"
	"github.com/tfx/tfx/internal/transform"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

type value = *graph.Value

// These bound what [Sites] and [Spin] allocate, since they return no error.
const (
	maxSites   = 1_000_000
	maxSpinDim = 1024
)

// Sites returns n new indices of the given size, with the tags "site" and "n=0", "n=1", ...
// Unless n is from 1 to a million it returns nil, which whatever takes sites refuses.
func Sites(n, dim int) []network.Index {
	if n < 1 || n > maxSites {
		return nil
	}
	sites := make([]network.Index, n)
	for j := range sites {
		sites[j] = network.NewIndex(dim, fmt.Sprint("site,n=", j))
	}
	return sites
}

// chain is what states and operators have in common. A core has the left bond, one or
// two axes for its site, and the right bond. The bonds at the ends have size 1.
type chain struct {
	sites []network.Index
	cores []value
}

var errEmpty = fmt.Errorf("mps: %w: a state or an operator is nil or zero", tensor.ErrNil)

func checkSites(sites []network.Index) error {
	if len(sites) == 0 {
		return fmt.Errorf("mps: %w: there are no sites; Sites makes from 1 to %d", tensor.ErrShape, maxSites)
	}
	seen := map[network.Index]bool{}
	for j, site := range sites {
		if site.Dim() < 1 || seen[site] {
			return fmt.Errorf("mps: %w: site %d, %v, is repeated or has no fixed positive size", tensor.ErrIndex, j, site)
		}
		seen[site] = true
	}
	return nil
}

// checkMemory fails unless n arrays fit together. One by one, each might be too small to be checked.
func checkMemory(n int, dtype tensor.DType, shape func(j int) []int) error {
	var bytes float64
	for j := range n {
		bytes += hostmem.Bytes(shape(j), dtype.Size())
	}
	if err := hostmem.Check(bytes); err != nil {
		return fmt.Errorf("mps: %w", err)
	}
	return nil
}

func newChain(sites []network.Index, cores []value, siteAxes int) (chain, error) {
	if err := checkSites(sites); err != nil {
		return chain{}, err
	}
	if len(cores) != len(sites) {
		return chain{}, fmt.Errorf("mps: %w: there are %d cores for %d sites", tensor.ErrShape, len(cores), len(sites))
	}
	c, left := chain{slices.Clone(sites), slices.Clone(cores)}, 1
	for j, core := range cores {
		if err := core.Err(); err != nil {
			return chain{}, err
		}
		shape, _ := core.Shape()
		want := slices.Concat([]int{left}, slices.Repeat([]int{sites[j].Dim()}, siteAxes), []int{1})
		if len(shape) == len(want) && j < len(cores)-1 {
			want[siteAxes+1] = max(shape[siteAxes+1], 1)
		}
		if !slices.Equal(shape, want) {
			return chain{}, fmt.Errorf("mps: %w: core %d is %v, but its neighbors and its site need the shape %v", tensor.ErrShape, j, core.Meta(), want)
		}
		c.cores[j], left = core.Convert(tensor.Promote(core.DType(), tensor.Float32)), want[siteAxes+1]
	}
	return c, transform.Failure(c.cores)
}

// matches fails unless both chains are valid, and have the same sites.
func (c chain) matches(other chain) error {
	if len(c.sites) == 0 || len(other.sites) == 0 {
		return errEmpty
	}
	if !slices.Equal(c.sites, other.sites) {
		return fmt.Errorf("mps: %w: the sites differ; make both from one call of Sites", tensor.ErrIndex)
	}
	return nil
}

func size(v value, axis int) int {
	n, _ := v.Dim(axis).Int()
	return n
}

func (c chain) bondDims() (dims []int) {
	for _, core := range c.cores[min(1, len(c.cores)):] {
		dims = append(dims, size(core, 0))
	}
	return dims
}

func (c chain) dtype() tensor.DType {
	dtype := tensor.Float32
	for _, core := range c.cores {
		dtype = tensor.Promote(dtype, core.DType())
	}
	return dtype
}

// network returns the cores with new bond indices, and without the bonds at the ends.
func (c chain) network() *network.Network {
	n := new(network.Network)
	if len(c.cores) == 0 {
		n.Add(network.New(graph.Fail("network", errEmpty)))
	}
	var left []network.Index
	for j, core := range c.cores {
		var right []network.Index
		if j < len(c.cores)-1 {
			right = append(right, network.NewIndex(size(c.cores[j+1], 0), fmt.Sprint("bond,n=", j)))
		}
		own := []network.Index{c.sites[j].Prime(), c.sites[j]}[4-core.Rank():]
		indices := slices.Concat(left, own, right)
		var shape []int
		for _, i := range indices {
			shape = append(shape, i.Dim())
		}
		n.Add(network.New(core.Reshape(shape...), indices...), fmt.Sprint("n=", j))
		left = right
	}
	return n
}

// ones returns a 1 with the given number of axes, to start a contraction from an end.
func ones(rank int) value { return graph.Scalar(true).Reshape(slices.Repeat([]int{1}, rank)...) }
