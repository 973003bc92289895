package mps

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// MPO is a matrix product operator.
type MPO struct{ chain }

// NewMPO is like [New] for cores with four axes: the left bond, the row and the column on
// the site, and the right bond.
func NewMPO(sites []network.Index, cores []*graph.Value) (*MPO, error) {
	if err := checkRows(sites); err != nil {
		return nil, err
	}
	c, err := newChain(sites, cores, operatorLegs)
	if err != nil {
		return nil, err
	}
	return &MPO{c}, nil
}

// checkRows fails if the primed index of a site is another site.
func checkRows(sites []network.Index) error {
	columns := map[network.Index]bool{}
	for _, site := range sites {
		columns[site] = true
	}
	for j, site := range sites {
		if columns[site.Prime()] {
			return fmt.Errorf("mps: %w: the rows of site %d need the index %v, which is another site", tensor.ErrIndex, j, site.Prime())
		}
	}
	return nil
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
func (o *MPO) Cores() []*graph.Value { return o.orEmpty().values(operatorLegs) }

// Tensor is like [MPS.Tensor]. The rows have the primed index of the site.
func (o *MPO) Tensor(j int) *network.Tensor { return o.orEmpty().tensor(j) }

// Bond is like [MPS.Bond].
func (o *MPO) Bond(j int) network.Index { return o.orEmpty().bond(j) }

// BondDims returns the size of each bond.
func (o *MPO) BondDims() []int { return o.orEmpty().bondDims() }

// Network is like [MPS.Network]. The rows have the primed indices of the sites.
func (o *MPO) Network() *network.Network { return o.orEmpty().network() }

// Apply returns o|m⟩ exactly, so its bonds are the products of theirs. See [MPO.ApplyTruncated].
func (o *MPO) Apply(m *MPS) (*MPS, error) {
	if err := o.orEmpty().matches(m.orEmpty()); err != nil {
		return nil, err
	}
	shape := func(j int) []int { return dims(append(m.indices(j, stateLegs), o.bonds[j:j+2]...)) }
	if err := checkMemory(len(m.cores), tensor.Promote(o.dtype(), m.dtype()), shape); err != nil {
		return nil, err
	}
	image := &MPS{chain: chain{sites: m.sites}, last: len(m.sites) - 1}
	for j, bond := range m.bonds {
		image.bonds = append(image.bonds, network.NewFusedIndex(bond.Out(), o.bonds[j].Out()).WithTags("bond"))
	}
	for j, site := range m.sites {
		core := m.cores[j].Mul(o.cores[j]).Replace(site.Prime(), site)
		for _, k := range []int{j + 1, j} {
			core = core.Fuse(image.bonds[k], m.bonds[k], o.bonds[k])
		}
		image.cores = append(image.cores, core)
	}
	return image.result()
}
