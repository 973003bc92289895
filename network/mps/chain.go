package mps

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/lists"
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

// chain is what states and operators have in common. Core j has bonds[j], the site and
// bonds[j+1], and that of an operator has the primed site too. The bonds at the ends have
// size 1. No bond is primed, so priming a core parts it from all the others.
type chain struct {
	sites, bonds []network.Index
	cores        []*network.Tensor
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
		if own, first := spaceOf(site), spaceOf(sites[0]); (own == nil) != (first == nil) || own != nil && (*own.Group() != *first.Group() || own.Group().IsGraded()) {
			return fmt.Errorf("mps: %w: site %d, %v, does not conserve what site 0 does, or has a fermionic charge; make the sites with Chain", network.ErrSymmetry, j, site)
		}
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

// A legs function gives those that a core has for its site.
type legs func(site network.Index) []network.Leg

func stateLegs(site network.Index) []network.Leg { return []network.Leg{site.Out()} }

func operatorLegs(site network.Index) []network.Leg {
	return []network.Leg{site.Prime().Out(), site.In()}
}

// legs returns those of core j, in the order of the axes of its value.
func (c chain) legs(j int, own legs) []network.Leg {
	return slices.Concat([]network.Leg{c.bonds[j].Out()}, own(c.sites[j]), []network.Leg{c.bonds[j+1].In()})
}

func (c chain) indices(j int, own legs) []network.Index { return indicesOf(c.legs(j, own)) }

func newChain(sites []network.Index, cores []value, own legs) (chain, error) {
	if err := checkSites(sites); err != nil {
		return chain{}, err
	}
	if len(cores) != len(sites) {
		return chain{}, fmt.Errorf("mps: %w: there are %d cores for %d sites", tensor.ErrShape, len(cores), len(sites))
	}
	c := chain{sites: slices.Clone(sites), bonds: []network.Index{network.NewIndex(1, "bond")}}
	for j, core := range cores {
		if err := core.Err(); err != nil {
			return chain{}, err
		}
		shape, _ := core.Shape()
		right := 1
		if len(shape) == len(own(sites[j]))+2 && j < len(cores)-1 {
			right = max(shape[len(shape)-1], 1)
		}
		c.bonds = append(c.bonds, network.NewIndex(right, "bond"))
		indices := c.indices(j, own)
		if want := dims(indices); !slices.Equal(shape, want) {
			return chain{}, fmt.Errorf("mps: %w: core %d is %v, but its neighbors and its site need the shape %v", tensor.ErrShape, j, core.Meta(), want)
		}
		c.cores = append(c.cores, network.New(core.Convert(tensor.Promote(core.DType(), tensor.Float32)), indices...))
	}
	if err := c.check(); err != nil || sites[0].Space() == nil {
		return c, err
	}
	if err := c.symmetrize(own); err != nil {
		return chain{}, err
	}
	return c, c.check()
}

// check fails if a core has, or if the size of a bond depends on traced data.
func (c chain) check() error {
	for j, core := range c.cores {
		if err := core.Err(); err != nil {
			return err
		}
		if c.bonds[j].Dim() < 1 {
			return fmt.Errorf("mps: %w: bond %d has no fixed positive size; truncate a traced state by MaxRank alone", tensor.ErrShape, j-1)
		}
	}
	return nil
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

func dims(indices []network.Index) []int { return lists.Map(indices, network.Index.Dim) }

// value returns all the elements of a core.
func (c chain) value(j int, own legs) value { return c.cores[j].Dense().Value(c.indices(j, own)...) }

func (c chain) values(own legs) (cores []value) {
	for j := range c.cores {
		cores = append(cores, c.value(j, own))
	}
	return cores
}

func (c chain) tensor(j int) *network.Tensor {
	if err := c.checkSite(j); err != nil {
		return failed("tensor", err)
	}
	return c.cores[j]
}

func (c chain) checkSite(j int) error {
	switch {
	case len(c.sites) == 0:
		return errEmpty
	case j < 0 || j >= len(c.sites):
		return fmt.Errorf("mps: %w: there is no site %d among %d", tensor.ErrIndex, j, len(c.sites))
	}
	return nil
}

func (c chain) bond(j int) network.Index {
	if j < -1 || j >= len(c.bonds)-1 {
		return network.Index{}
	}
	return c.bonds[j+1]
}

func (c chain) bondDims() []int {
	if len(c.sites) < 2 {
		return nil
	}
	return dims(c.bonds[1:len(c.sites)])
}

func (c chain) dtype() tensor.DType {
	dtype := tensor.Float32
	for _, core := range c.cores {
		dtype = tensor.Promote(dtype, core.Stored().DType())
	}
	return dtype
}

// network returns the cores with new bond indices, and without the bonds at the ends.
func (c chain) network() *network.Network {
	n, last := new(network.Network), len(c.cores)-1
	if last < 0 {
		n.Add(failed("network", errEmpty))
	}
	var left network.Index
	for j, core := range c.cores {
		right := c.bonds[j+1].Similar().WithTags(fmt.Sprint("bond,n=", j))
		if j == 0 {
			core = core.At(c.bonds[j], 0)
		} else {
			core = core.Replace(c.bonds[j], left)
		}
		if j == last {
			core = core.At(c.bonds[j+1], 0)
		} else {
			core = core.Replace(c.bonds[j+1], right)
		}
		n.Add(core, fmt.Sprint("n=", j))
		left = right
	}
	return n
}

func failed(op string, cause error) *network.Tensor { return network.New(graph.Fail(op, cause)) }
