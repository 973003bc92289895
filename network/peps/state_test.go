package peps_test

import (
	"path/filepath"
	"testing"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/peps"
)

func TestStateSurvivesAFile(t *testing.T) {
	long(t)
	site := must(mps.FermionSite())
	state := must(must(peps.Product(site, []string{"full", "empty"})).Randomized(2, 0.3, 1))
	var n network.Network
	n.Add(state.Tensor(origin))
	n.Add(state.Tensor(east))
	file := filepath.Join(t.TempDir(), "state.npz")
	if err := n.Save(ctx, file); err != nil {
		t.Fatal(err)
	}
	hopping := func(s *peps.State) complex128 {
		return must(must(peps.CTMRG(ctx, s, peps.Options{Chi: 4})).Expect(product(site, "Cdag", "C"), origin, east))
	}
	near(t, "hopping", hopping(must(peps.New(site, must(network.Load(file)).Tensors()))), hopping(state), 1e-14)
}

// A start may have more states or fewer, be real for a complex state or the reverse, and be for tensors of any scale.
func TestStart(t *testing.T) {
	spin := must(mps.SpinSite(0.5))
	state, h := ising(spin, 0.2, 0.3), generic(spin)
	scaled := func(factor complex128) *peps.State {
		return rebuilt(spin, state, func(_ peps.Point, a *network.Tensor) *network.Tensor { return a.ScaleComplex(factor) })
	}
	for _, states := range [][]*peps.State{{state, scaled(1e200i), scaled(1e-200), state}, {must(state.C4v()), must(state.C4v()), must(state.C4v())}} {
		var env *peps.Environment
		want := must(must(peps.CTMRG(ctx, states[0], peps.Options{Chi: 4})).Energy(h))
		for k, s := range states {
			env = must(peps.CTMRG(ctx, s, peps.Options{Chi: []int{12, 4, 6, 6}[k], Start: env}))
			near(t, k, complex(must(env.Energy(h)), 0), complex(want, 0), 1e-7)
		}
	}
}
