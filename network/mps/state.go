package mps

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/abelian"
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
//
// On sites with sectors the state is symmetric. The cores must then be eager, and each position of a
// bond must have a definite charge.
func New(sites []network.Index, cores []*graph.Value) (*MPS, error) {
	c, err := newChain(sites, cores, stateLegs)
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
		cores[j] = graph.Scalar(1).Convert(tensor.Float64).Reshape(1, 1, 1).Pad(1, state, site.Dim()-1-state)
	}
	return New(sites, cores)
}

// Random returns a normalized state whose bonds are as large as they can be, up to bondDim.
// For sites with sectors, see [MPS.Randomized].
func Random(sites []network.Index, dtype tensor.DType, bondDim int, seed uint64) (*MPS, error) {
	if err := checkSites(sites); err != nil {
		return nil, err
	}
	if bondDim < 1 {
		return nil, fmt.Errorf("mps: %w: the bond dimension %d is not positive", tensor.ErrShape, bondDim)
	}
	if sites[0].Space() != nil {
		return nil, fmt.Errorf("mps: %w: a random state on sites with sectors needs a charge; call Randomized on a Product that has it", network.ErrSymmetry)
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
	c, err := newChain(sites, cores, stateLegs)
	if err != nil {
		return nil, err
	}
	return &MPS{chain: c}, nil
}

// FromTensor returns the state of an eager tensor whose indices are the sites. The
// truncation is as in [MPS.Compress].
func FromTensor(t *network.Tensor, sites []network.Index, truncation linalg.Truncation) (*MPS, error) {
	if err := checkSites(sites); err != nil {
		return nil, err
	}
	t = t.Permute(sites...).Map(func(v value) value { return v.Convert(tensor.Promote(v.DType(), tensor.Float32)) })
	if err := t.Err(); err != nil {
		return nil, err
	}
	if t.IsSymmetric() != (sites[0].Space() != nil) || slices.ContainsFunc(t.Legs(), func(l network.Leg) bool { return l.In }) {
		return nil, fmt.Errorf("mps: %w: on sites with sectors, the tensor must be symmetric and its legs must point out", network.ErrSymmetry)
	}
	n := len(sites)
	m := &MPS{chain{slices.Clone(sites), make([]network.Index, n+1), make([]*network.Tensor, n)}, n - 1, n - 1}
	total, _ := basisOf(sites[0]).group.Charge(t.Charge())
	m.bonds[0], m.bonds[n] = bondWith(sites[0], abelian.Charge{}), bondWith(sites[0], total)
	rest := network.Contract(unit(m.bonds[0].Out()), t, unit(m.bonds[n].In()))
	truncation.Absorb = linalg.AbsorbRight
	for j := range n - 1 {
		f := split(rest, truncation, m.bonds[j], sites[j])
		m.cores[j], m.bonds[j+1], rest = f.Left, f.Bond, f.Right
	}
	m.cores[n-1] = rest
	return m.result()
}

func (m *MPS) orEmpty() chain {
	if m == nil {
		return chain{}
	}
	return m.chain
}

// result returns m, unless it fails its check.
func (m *MPS) result() (*MPS, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	return m, nil
}

// clone returns a copy that may be changed.
func (m *MPS) clone() (*MPS, error) {
	if len(m.orEmpty().sites) == 0 {
		return nil, errEmpty
	}
	return &MPS{chain{m.sites, slices.Clone(m.bonds), slices.Clone(m.cores)}, m.first, m.last}, nil
}

// Sites returns the index of each site.
func (m *MPS) Sites() []network.Index { return slices.Clone(m.orEmpty().sites) }

// Cores returns the cores as [New] takes them, which is with all their zeros.
func (m *MPS) Cores() []*graph.Value { return m.orEmpty().values(stateLegs) }

// Tensor returns the core of site j, whose indices are Bond(j-1), the site and Bond(j).
func (m *MPS) Tensor(j int) *network.Tensor { return m.orEmpty().tensor(j) }

// Bond returns the index that joins sites j and j+1. Bond -1 and that after the last site
// have size 1, and any other j gives the zero Index. A state that is made from another keeps
// the indices of the bonds that did not change.
func (m *MPS) Bond(j int) network.Index { return m.orEmpty().bond(j) }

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
	rows := 1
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
		sites[j], cores[j], left = own[0], t.Dense().Value(slices.Concat(left, own, right)...).Reshape(rows, own[0].Dim(), -1), right
		rows, _ = cores[j].Dim(2).Int()
	}
	return New(sites, cores)
}
