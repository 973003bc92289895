package mps

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// MPS is a matrix product state.
type MPS struct {
	chain
	// The cores before first are isometries from the left, and those after last from the right.
	first, last int
}

// New returns the state with the given cores, of concrete shapes. Each has three axes: the
// left bond, the site and the right bond. The bonds at the ends have size 1.
func New(sites []network.Index, cores []*graph.Value) (*MPS, error) {
	c, err := newChain(sites, cores, 1)
	if err != nil {
		return nil, err
	}
	return &MPS{chain: c, last: len(cores) - 1}, nil
}

// Product returns the float64 state that is the given basis state on each site. The list
// repeats if it is shorter, so Product(sites, 0, 1) is a Néel state.
func Product(sites []network.Index, states ...int) (*MPS, error) {
	if err := checkSites(sites); err != nil {
		return nil, err
	}
	if len(states) == 0 || len(states) > len(sites) {
		return nil, fmt.Errorf("mps: %w: there are %d basis states for %d sites", tensor.ErrShape, len(states), len(sites))
	}
	if err := checkMemory(len(sites), tensor.Float64, func(j int) []int { return []int{sites[j].Dim()} }); err != nil {
		return nil, err
	}
	cores := make([]value, len(sites))
	for j, site := range sites {
		state := states[j%len(states)]
		if state < 0 || state >= site.Dim() {
			return nil, fmt.Errorf("mps: %w: site %d has the states 0 to %d, not %d", tensor.ErrIndex, j, site.Dim()-1, state)
		}
		cores[j] = ones(3).Convert(tensor.Float64).Pad(1, state, site.Dim()-1-state)
	}
	return New(sites, cores)
}

// Random returns a normalized state whose bonds are as large as they can be, up to bondDim.
func Random(sites []network.Index, dtype tensor.DType, bondDim int, seed uint64) (*MPS, error) {
	if err := checkSites(sites); err != nil {
		return nil, err
	}
	if bondDim < 1 {
		return nil, fmt.Errorf("mps: %w: the bond dimension %d is not positive", tensor.ErrShape, bondDim)
	}
	n := len(sites)
	bonds := slices.Repeat([]int{1}, n+1)
	grown := func(from, j int) int { return int(min(float64(bondDim), float64(from)*float64(sites[j].Dim()), 1<<53)) }
	for j := 1; j < n; j++ {
		bonds[j] = grown(bonds[j-1], j-1)
	}
	for j := n - 1; j > 0; j-- {
		bonds[j] = min(bonds[j], grown(bonds[j+1], j))
	}
	shape := func(j int) []int { return []int{bonds[j], sites[j].Dim(), bonds[j+1]} }
	if err := checkMemory(n, dtype, shape); err != nil {
		return nil, err
	}
	cores := make([]value, n)
	for j := range cores {
		t, err := tensor.Random(dtype, seed*uint64(n)+uint64(j), shape(j)...)
		if err != nil {
			return nil, err
		}
		// With every core an isometry, the norm is 1 however long the chain.
		_, q := linalg.LQ(graph.Eager(nil, t).Reshape(bonds[j], -1))
		cores[j] = q.Reshape(t.Shape()...)
	}
	return (&MPS{chain: chain{slices.Clone(sites), cores}}).result()
}

// FromTensor returns the state of an eager tensor whose indices are the sites. The
// truncation is as in [MPS.Compress].
func FromTensor(t *network.Tensor, sites []network.Index, truncation linalg.Truncation) (*MPS, error) {
	if err := checkSites(sites); err != nil {
		return nil, err
	}
	n := len(sites)
	m, rest := &MPS{chain{slices.Clone(sites), make([]value, n)}, n - 1, n - 1}, t.Value(sites...).Reshape(1, -1)
	truncation.Absorb = linalg.AbsorbRight
	for j, site := range sites[:n-1] {
		left := size(rest, 0)
		s := split(rest.Reshape(left*site.Dim(), -1), truncation)
		m.cores[j], rest = s.Left.Reshape(left, site.Dim(), -1), s.Right
	}
	m.cores[n-1] = rest.Reshape(-1, sites[n-1].Dim(), 1)
	return m.result()
}

func (m *MPS) orEmpty() chain {
	if m == nil {
		return chain{}
	}
	return m.chain
}

// result returns m, unless a core has failed or has sizes that depend on traced data.
func (m *MPS) result() (*MPS, error) {
	var err error
	if m.chain, err = newChain(m.sites, m.cores, 1); err != nil {
		return nil, err
	}
	return m, nil
}

// clone returns a copy that may be changed.
func (m *MPS) clone() (*MPS, error) {
	if len(m.orEmpty().sites) == 0 {
		return nil, errEmpty
	}
	return &MPS{chain{m.sites, slices.Clone(m.cores)}, m.first, m.last}, nil
}

// Sites returns the index of each site.
func (m *MPS) Sites() []network.Index { return slices.Clone(m.orEmpty().sites) }

// Cores returns the cores, as [New] takes them.
func (m *MPS) Cores() []*graph.Value { return slices.Clone(m.orEmpty().cores) }

// BondDims returns the size of each bond.
func (m *MPS) BondDims() []int { return m.orEmpty().bondDims() }

// Network returns a tensor for each site, with the tag "n=0", "n=1", ... The bonds are new
// indices at each call, so the networks of a bra and a ket share only the sites.
func (m *MPS) Network() *network.Network { return m.orEmpty().network() }

// FromNetwork undoes [MPS.Network], as after saving and loading. The tensors must be in the
// order of the sites, which are their indices that no neighbor has.
func FromNetwork(n *network.Network) (*MPS, error) {
	tensors := n.Tensors()
	sites, cores := make([]network.Index, len(tensors)), make([]value, len(tensors))
	var left []network.Index
	for j, t := range tensors {
		var right []network.Index
		if err := t.Err(); err != nil {
			return nil, err
		} else if j < len(tensors)-1 {
			right = t.Common(tensors[j+1])
		}
		own := slices.DeleteFunc(t.Indices(), func(i network.Index) bool { return slices.Contains(left, i) || slices.Contains(right, i) })
		if len(own) != 1 {
			return nil, fmt.Errorf("mps: %w: tensor %d must have one index besides those of its neighbors, not %v", tensor.ErrIndex, j, own)
		}
		rows := 1
		if j > 0 {
			rows = size(cores[j-1], 2)
		}
		sites[j], cores[j], left = own[0], t.Value(slices.Concat(left, own, right)...).Reshape(rows, own[0].Dim(), -1), right
	}
	return New(sites, cores)
}
