package peps_test

import (
	"math"
	"testing"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/peps"
)

// checkGradient compares the gradient with a difference of fourth order, along a random direction.
func checkGradient(t *testing.T, site mps.Site, state *peps.State, form func(*peps.State) *peps.State, h *peps.Hamiltonian, opts peps.Options) {
	t.Helper()
	state = form(state)
	env := must(peps.CTMRG(ctx, state, opts))
	energy, gradient, err := env.Gradient(ctx, h)
	if err != nil {
		t.Fatal(err)
	}
	near(t, "energy", complex(energy, 0), complex(must(env.Energy(h)), 0), 1e-13)
	direction := func(p peps.Point, like *network.Tensor) *network.Tensor {
		return network.RandomSymmetric(like.Stored().DType(), uint64(7+p.X+10*p.Y), like.Charge(), like.Legs()...).Scale(0.2)
	}
	slope := 0.0
	for y, row := range gradient {
		for x, g := range row {
			slope += must(graph.Item[float64](g.Inner(direction(peps.Point{X: x, Y: y}, g)).Real()))
		}
	}
	const step = 1e-4
	difference := 0.0
	opts.Tolerance = 1e-11
	for k, weight := range map[float64]float64{-2: 1, -1: -8, 1: 8, 2: -1} {
		shifted := rebuilt(site, state, func(p peps.Point, a *network.Tensor) *network.Tensor { return a.Add(direction(p, a).Scale(k * step)) })
		difference += weight / (12 * step) * must(must(peps.CTMRG(ctx, form(shifted), opts)).Energy(h))
	}
	t.Logf("%d steps, %.1g discarded; the slope %v is off by %.1g", env.Steps(), env.Discarded(), slope, slope/difference-1)
	if !(math.Abs(slope-difference) <= 1e-6*math.Abs(difference) && math.Abs(difference) > 1e-3) {
		t.Errorf("the slope is %v, and a finite difference %v", slope, difference)
	}
}

// generic returns a Hamiltonian of spins that has no symmetry.
func generic(spin mps.Site) *peps.Hamiltonian {
	h := onBonds(exchange(spin, -1, 0.4, 0.7))
	h.Add(product(spin, "Sx"), origin)
	h.Add(product(spin, "Sz", "Sx"), east, south)
	h.AddInCell(product(spin, "Sz", "Sz"), origin, south)
	return h
}

// Most environments are small, so that the derivatives of the truncations matter.
func TestGradient(t *testing.T) {
	spin, conserving, fermion := must(mps.SpinSite(0.5)), must(mps.SpinSite(0.5, "Sz")), must(mps.FermionSite())
	start := func(site mps.Site, bond int, noise float64, rows ...[]string) *peps.State {
		return must(must(peps.Product(site, rows...)).Randomized(bond, noise, 2))
	}
	t.Run("C4v", func(t *testing.T) {
		checkGradient(t, spin, start(spin, 3, 3, []string{"up"}), forms["C4v"], generic(spin), peps.Options{Chi: 5})
	})
	t.Run("real", func(t *testing.T) {
		checkGradient(t, spin, start(spin, 2, 1.5, []string{"up"}), forms["general"], generic(spin), peps.Options{Chi: 3})
	})
	// Here the projectors divide by values that are near to rounding errors.
	t.Run("steep spectrum", func(t *testing.T) {
		long(t)
		for _, beta := range []float64{0.3, 0.55, 0.7} {
			checkGradient(t, spin, ising(spin, beta, 0), forms["general"], generic(spin), peps.Options{})
		}
	})
	t.Run("unused states", func(t *testing.T) {
		for _, form := range forms {
			checkGradient(t, spin, start(spin, 2, 0, []string{"up"}), form, generic(spin), peps.Options{})
		}
	})
	t.Run("complex cell", func(t *testing.T) {
		long(t)
		state := rebuilt(spin, start(spin, 1, 0, []string{"up", "down", "up"}, []string{"up", "up", "down"}), func(_ peps.Point, a *network.Tensor) *network.Tensor { return a.ScaleComplex(1i) })
		checkGradient(t, spin, must(state.Randomized(2, 1.5, 1)), forms["general"], generic(spin), peps.Options{Chi: 4})
	})
	t.Run("U(1)", func(t *testing.T) {
		long(t)
		state := start(conserving, 3, 1, []string{"up", "down"}, []string{"down", "up"})
		checkGradient(t, conserving, state, forms["general"], onBonds(exchange(spin, 1, 1, 0.5)), peps.Options{Chi: 7})
	})
	t.Run("fermions", func(t *testing.T) {
		long(t)
		var hop mps.Sum
		hop.AddWithConjugate(1+0.5i, fermion.Op("Cdag", 0), fermion.Op("C", 1))
		hop.AddWithConjugate(0.7, fermion.Op("Cdag", 0), fermion.Op("Cdag", 1))
		h := onBonds(hop)
		h.Add(hop, origin, across)
		checkGradient(t, fermion, must(paired(fermion, 0.3, 0.3i).Randomized(2, 0.5, 1)), forms["general"], h, peps.Options{Chi: 5})
		checkGradient(t, fermion, start(fermion, 2, 1, []string{"empty", "full"}), forms["general"], h, peps.Options{Chi: 5})
	})
}

// The corners of this state have multiplets of SU(2), which the change splits.
func TestGradientAtAKLT(t *testing.T) {
	spin := must(mps.SpinSite(2))
	for name, form := range forms {
		t.Run(name, func(t *testing.T) {
			if name == "general" {
				long(t)
			}
			checkGradient(t, spin, aklt(spin), form, generic(spin), peps.Options{})
		})
	}
}

// The resonating valence bond state has that symmetry too, and is critical.
func TestGradientAtRVB(t *testing.T) {
	long(t)
	spin, elements := must(mps.SpinSite(0.5)), make([]float64, 2*81)
	for state := range 2 {
		// One bond has the spin's state, and the rest are in their last.
		for _, stride := range []int{1, 3, 9, 27} {
			elements[81*state+80-(2-state)*stride] = 1
		}
	}
	i := network.NewIndex
	state := must(peps.New(spin, []*network.Tensor{network.FromRowMajor(elements, i(2), i(3), i(3), i(3), i(3))}))
	checkGradient(t, spin, state, forms["C4v"], generic(spin), peps.Options{})
}
