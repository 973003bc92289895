package mps

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// MPO is a matrix product operator.
type MPO struct{ chain }

// NewMPO is like [New] for cores with four axes: the left bond, the row and the column on
// the site, and the right bond.
func NewMPO(sites []network.Index, cores []*graph.Value) (*MPO, error) {
	c, err := newChain(sites, cores, 2)
	if err != nil {
		return nil, err
	}
	columns := map[network.Index]bool{}
	for _, site := range sites {
		columns[site] = true
	}
	for j, site := range sites {
		if columns[site.Prime()] {
			return nil, fmt.Errorf("mps: %w: the rows of site %d need the index %v, which is another site", tensor.ErrIndex, j, site.Prime())
		}
	}
	return &MPO{c}, nil
}

func (o *MPO) orEmpty() chain {
	if o == nil {
		return chain{}
	}
	return o.chain
}

// Sites returns the index of each site.
func (o *MPO) Sites() []network.Index { return slices.Clone(o.orEmpty().sites) }

// Cores returns the cores, as [NewMPO] takes them.
func (o *MPO) Cores() []*graph.Value { return slices.Clone(o.orEmpty().cores) }

// BondDims returns the size of each bond.
func (o *MPO) BondDims() []int { return o.orEmpty().bondDims() }

// Network is like [MPS.Network]. The rows have the primed indices of the sites.
func (o *MPO) Network() *network.Network { return o.orEmpty().network() }

// Apply returns o|m⟩ exactly, so its bonds are the products of theirs. See [MPS.Compress].
func (o *MPO) Apply(m *MPS) (*MPS, error) {
	if err := o.orEmpty().matches(m.orEmpty()); err != nil {
		return nil, err
	}
	shape := func(j int) []int {
		return []int{size(o.cores[j], 0), size(m.cores[j], 0), m.sites[j].Dim(), size(o.cores[j], 3), size(m.cores[j], 2)}
	}
	if err := checkMemory(len(m.cores), tensor.Promote(o.dtype(), m.dtype()), shape); err != nil {
		return nil, err
	}
	cores := make([]value, len(m.cores))
	for j, core := range m.cores {
		cores[j] = einsum.Apply("wSsx,asb->awSbx", o.cores[j], core).Reshape(size(core, 0)*size(o.cores[j], 0), m.sites[j].Dim(), -1)
	}
	return New(m.sites, cores)
}
