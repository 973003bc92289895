package peps_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/peps"
	"github.com/tfx/tfx/tensor"
)

func second[T any](_ T, err error) error { return err }

func TestErrors(t *testing.T) {
	spin, conserving := must(mps.SpinSite(0.5)), must(mps.SpinSite(0.5, "Sz"))
	up, neel := must(peps.Product(spin, []string{"up"})), must(peps.Product(conserving, []string{"up", "down"}))
	warm := ising(spin, 0.3, 0)
	env := must(peps.CTMRG(ctx, neel, peps.Options{}))
	a, b := warm.Tensor(origin), neel.Tensor(origin)
	i := b.Indices()
	energy := func(op mps.Sum, at ...peps.Point) error {
		var h peps.Hamiltonian
		h.Add(op, at...)
		return second(env.Energy(&h))
	}
	// No configuration of this state has a weight: a site needs its west bond full and its east bond empty.
	void := uniform(spin, func(_ int, bonds uint) float64 { return map[uint]float64{1: 1}[bonds] })
	// The columns of this one alternate, which a cell of one site cannot hold.
	striped := uniform(spin, func(state int, bonds uint) float64 {
		return map[[2]uint]float64{{0, 0b0001}: 1, {1, 0b1110}: 1}[[2]uint{uint(state), bonds}]
	})
	for _, c := range []struct {
		err, is error
		says    string
	}{
		{second(peps.New(spin)), tensor.ErrShape, "unit cell"},
		{second(peps.New(spin, []*network.Tensor{a}, nil)), tensor.ErrShape, "[1 0]"},
		{second(peps.New(spin, []*network.Tensor{a, up.Tensor(origin)})), tensor.ErrShape, "the bond from {0 0} to {1 0}"},
		{second(peps.New(spin, []*network.Tensor{a.At(a.Indices()[1], 0)})), tensor.ErrShape, "4 indices"},
		{second(peps.New(spin, []*network.Tensor{a.Scale(0)})), nil, "zero"},
		{second(peps.New(spin, []*network.Tensor{a.Scale(math.NaN())})), linalg.ErrNotFinite, "{0 0}"},
		{second(peps.New(conserving, []*network.Tensor{a})), network.ErrSymmetry, "SiteIndex"},
		{second(peps.New(conserving, []*network.Tensor{b.Permute(i[0], i[1], i[3], i[2], i[4])})), network.ErrSymmetry, "opposite directions"},
		{second(peps.Product(spin, []string{"left"})), tensor.ErrIndex, "up, down"},
		{second(up.Randomized(0, 1, 1)), tensor.ErrShape, "bond dimension"},
		{second(warm.Randomized(1, 1, 1)), tensor.ErrShape, "bond dimension"},
		{second(neel.C4v()), tensor.ErrShape, "one real tensor"},
		{second(peps.CTMRG(ctx, warm, peps.Options{Chi: -1})), nil, "Chi"},
		{second(peps.CTMRG(ctx, warm, peps.Options{Start: env})), tensor.ErrShape, "Start"},
		{second(peps.CTMRG(ctx, warm, peps.Options{MaxSteps: 3})), linalg.ErrNotConverged, "step 3"},
		{second(peps.CTMRG(ctx, must(warm.C4v()), peps.Options{MaxSteps: 9})), linalg.ErrNotConverged, "step 9"},
		{second(peps.CTMRG(ctx, void, peps.Options{})), linalg.ErrNotFinite, "no norm"},
		{second(peps.CTMRG(ctx, striped, peps.Options{MaxSteps: 30})), linalg.ErrNotConverged, "unit cell"},
		{second(env.Energy(new(peps.Hamiltonian))), nil, "no terms"},
		{energy(product(spin, "Sz", "Sz"), origin), tensor.ErrIndex, "site 1"},
		{energy(product(spin, "Sz", "Sz"), origin, origin), tensor.ErrIndex, "twice"},
		{energy(product(spin, "Sz", "Sz"), origin, peps.Point{X: 2, Y: 1}), tensor.ErrShape, "2×2"},
		{energy(product(spin, "S+", "S-"), origin, east), nil, "Hermitian"},
		{energy(product(spin, "Sx"), origin), network.ErrSymmetry, "term 0"},
	} {
		if c.err == nil || c.is != nil && !errors.Is(c.err, c.is) || !strings.Contains(c.err.Error(), c.says) {
			t.Errorf("got %v; want %v, with %q", c.err, c.is, c.says)
		}
	}
}

func TestGradientThatDoesNotConverge(t *testing.T) {
	spin := must(mps.SpinSite(0.5))
	state := must(ising(spin, 0.3, 0.1).C4v())
	env := must(peps.CTMRG(ctx, state, peps.Options{Start: must(peps.CTMRG(ctx, state, peps.Options{})), MaxSteps: 4}))
	if _, gradient, err := env.Gradient(ctx, generic(spin)); !errors.Is(err, linalg.ErrNotConverged) || gradient != nil {
		t.Errorf("got %v and %v", gradient, err)
	}
}
