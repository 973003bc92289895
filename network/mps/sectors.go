package mps

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

// On sites with sectors, every core has the total charge zero. Its left bond and the ket of its
// site point out, and its right bond points in. So a bond carries the charge of all the sites before
// it, and the bond at the right end that of the whole chain.

// bondWith returns a bond whose positions have the given charges, if the site has sectors.
func bondWith(site network.Index, charges ...abelian.Charge) network.Index {
	space := spaceOf(site)
	if space == nil {
		return network.NewIndex(len(charges), "bond")
	}
	own, _ := symmetry.FromCharges(site.Space().Group(), lists.Map(charges, func(q abelian.Charge) symmetry.Charge { return space.Group().Numbers(q) })...)
	return network.NewSymmetricIndex(own, "bond")
}

// symmetrize turns the dense cores of a chain into symmetric ones. It reads the charge of each position of
// a bond from the largest element that leads to it from the left.
func (c *chain) symmetrize(own legs) error {
	g, reached := spaceOf(c.sites[0]).Group(), []bool{true}
	dense := c.values(own)
	c.bonds[0] = bondWith(c.sites[0], abelian.Charge{})
	for j, core := range dense {
		sizes, err := graph.RowMajor[float64](core.StopGradient().Abs().Reshape(-1, c.bonds[j+1].Dim()))
		if err != nil {
			return fmt.Errorf("mps: on sites with sectors, the charges of the bonds are read from the cores: %w", err)
		}
		rows := chargesOf(c.bonds[j])
		for _, l := range own(c.sites[j]) {
			var longer []abelian.Charge
			for _, q := range chargesOf(l.Index) {
				if l.In {
					q = g.Neg(q)
				}
				longer = append(longer, lists.Map(rows, func(p abelian.Charge) abelian.Charge { return g.Add(p, q) })...)
			}
			rows = longer
		}
		charges, largest := make([]abelian.Charge, c.bonds[j+1].Dim()), make([]float64, c.bonds[j+1].Dim())
		for k, size := range sizes {
			if row, col := k/len(charges), k%len(charges); reached[row%len(reached)] && size > largest[col] {
				charges[col], largest[col] = rows[row], size
			}
		}
		// What follows a position that nothing leads to has no charge, and no effect.
		if slices.Contains(reached, false) {
			core = core.Mul(graph.FromRowMajor(reached, append([]int{len(reached)}, slices.Repeat([]int{1}, core.Rank()-1)...)...))
		}
		reached = lists.Map(largest, func(size float64) bool { return size > 0 })
		c.bonds[j+1] = bondWith(c.sites[j], charges...)
		c.cores[j] = network.New(core, c.indices(j, own)...).Symmetric(nil, c.legs(j, own)...)
	}
	return nil
}

// unit returns a 1 on legs of size 1, which changes no dtype in a product.
func unit(legs ...network.Leg) *network.Tensor {
	if legs[0].Index.Space() == nil {
		return network.New(graph.Scalar(1).Cast(tensor.Float32).Reshape(slices.Repeat([]int{1}, len(legs))...), indicesOf(legs)...)
	}
	return network.Contract(lists.Map(legs, func(l network.Leg) *network.Tensor { return network.Basis(tensor.Float32, l, 0) })...)
}

func indicesOf(legs []network.Leg) []network.Index {
	return lists.Map(legs, func(l network.Leg) network.Index { return l.Index })
}

// Charge returns the total charge of a state on sites with sectors, or nil.
func (m *MPS) Charge() symmetry.Charge {
	if c := m.orEmpty(); len(c.sites) > 0 && c.sites[0].Space() != nil {
		return c.bonds[len(c.sites)].Space().Sectors()[0].Charge
	}
	return nil
}
