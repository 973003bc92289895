package mps_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/tensor"
)

func TestBondsLast(t *testing.T) {
	m := must(mps.Random(mixedSites(5), tensor.Float64, 3, 1))
	for j, site := range m.Sites() {
		same(t, "a core", m.Tensor(j), network.New(m.Cores()[j], m.Bond(j-1), site, m.Bond(j)), 0)
	}
	moved := must(m.Canonical(2))
	for j := -1; j < 5; j++ {
		if kept := moved.Bond(j) == m.Bond(j); kept != (j < 0 || j >= 2) {
			t.Errorf("moving the center from 0 to 2: that bond %d was kept is %v", j, kept)
		}
	}
	if m.Tensor(5).Err() == nil || m.Bond(5) != (network.Index{}) || m.Bond(-2) != (network.Index{}) {
		t.Error("there is a core or a bond outside the chain")
	}
}

func TestEffectiveOperatorsAgainstVectors(t *testing.T) {
	sites := mixedSites(5)
	sum, apply := randomSum(rand.New(rand.NewPCG(3, 4)), sites, 3)
	bra, ket := must(mps.Random(sites, tensor.Complex128, 3, 1)), must(mps.Random(sites, tensor.Complex128, 2, 2))
	e := must(mps.NewEnvironments(bra, must(sum.MPO(sites)), ket))
	var bras, kets []*network.Tensor
	for j := range sites {
		bras, kets = append(bras, bra.Tensor(j)), append(kets, ket.Tensor(j))
	}
	whole := func(cores []*network.Tensor, m *mps.MPS) *network.Tensor {
		return network.Contract(cores...).At(m.Bond(-1), 0).At(m.Bond(len(sites)-1), 0)
	}
	for _, changed := range []int{2, 0, 4, 3} {
		want := inner(whole(bras, bra), apply(whole(kets, ket)))
		for j := range len(sites) + 1 {
			near(t, "the product of two environments", must(e.Left(j).Mul(e.Right(j-1)).Item()), want, 1e-10)
			for end := j + 1; end <= min(j+3, len(sites)); end++ {
				image := e.Effective(j, end-j).Apply(network.Contract(kets[j:end]...))
				near(t, fmt.Sprint("the operator from site ", j, " up to ", end), inner(network.Contract(bras[j:end]...), image), want, 1e-10)
			}
		}
		bras[changed] = network.Random(tensor.Complex128, 5, bras[changed].Indices()...)
		kets[changed] = network.Random(tensor.Complex128, 6, kets[changed].Indices()...)
		if err := e.Set(changed, bras[changed], kets[changed]); err != nil {
			t.Fatal(err)
		}
	}
	for what, err := range map[string]error{
		"another site's core": e.Effective(1, 1).Apply(kets[2]).Err(),
		"too few sites":       e.Effective(1, 2).Apply(kets[1]).Err(),
		"too many sites":      e.Effective(1, 1).Apply(kets[1].Mul(kets[2])).Err(),
		"past the end":        e.Effective(4, 2).Apply(kets[4]).Err(),
		"setting the wrong":   e.Set(1, bras[1], kets[2]),
	} {
		if !errors.Is(err, tensor.ErrIndex) {
			t.Errorf("%s: the error is %v", what, err)
		}
	}
}

func TestStaleEnvironmentsAreFreed(t *testing.T) {
	sites := mixedSites(6)
	sum, _ := randomSum(rand.New(rand.NewPCG(3, 4)), sites, 1)
	m := must(mps.Random(sites, tensor.Float64, 3, 1))
	e := must(mps.NewEnvironments(m, must(sum.MPO(sites)), m))
	held := []weak.Pointer[network.Tensor]{weak.Make(e.Left(3)), weak.Make(e.Right(3)), weak.Make(e.Left(4)), weak.Make(e.Right(2))}
	if err := e.Set(3, m.Tensor(3), m.Tensor(3)); err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	for k, p := range held {
		if kept := p.Value() != nil; kept != (k < 2) {
			t.Errorf("that environment %d is kept is %v", k, kept)
		}
	}
	runtime.KeepAlive(e)
}

// With bonds as large as they can be, TDVP is exact for any step.
func TestSweeperEvolvesExactly(t *testing.T) {
	const time = 0.7
	sites := mixedSites(5)
	sum, apply := randomSum(rand.New(rand.NewPCG(5, 6)), sites, 4)
	h, start := must(sum.MPO(sites)), must(mps.Random(sites, tensor.Complex128, 100, 1))
	want := must(network.ExpmMultiply(t.Context(), apply, -1i*time, dense(start), linalg.ExpmOptions{}))
	for width := 1; width <= 2; width++ {
		var visited []int
		evolve := func(by complex128) mps.Update {
			return func(site int, h *mps.Effective, center *network.Tensor) (*network.Tensor, error) {
				visited = append(visited, site)
				return network.ExpmMultiply(t.Context(), h.Apply, by, center, linalg.ExpmOptions{})
			}
		}
		s := must(mps.NewSweeper(h, start))
		for _, leftwards := range []bool{true, false} {
			must(s.Sweep(t.Context(), mps.Pass{Sites: width, Leftwards: leftwards, Update: evolve(-0.5i * time), Between: evolve(0.5i * time)}))
		}
		same(t, fmt.Sprint("the evolution by ", width, " sites"), dense(must(s.State())), want, 1e-9)
		near(t, "the energy", must(s.Expect()), inner(want, apply(want)), 1e-9)
		order := [][]int{{4, 4, 3, 3, 2, 2, 1, 1, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4}, {3, 3, 2, 2, 1, 1, 0, 0, 1, 1, 2, 2, 3, 3}}[width-1]
		if !slices.Equal(visited, order) {
			t.Errorf("updates of %d sites came in the order %v, want %v", width, visited, order)
		}
	}
}

func TestSweeperSurvivesAFailedUpdate(t *testing.T) {
	sites := mixedSites(4)
	sum, apply := randomSum(rand.New(rand.NewPCG(7, 8)), sites, 2)
	h, start := must(sum.MPO(sites)), must(mps.Random(sites, tensor.Complex128, 3, 1))
	for calls := range 3 * 5 {
		width, left := 1+calls%2, calls/3
		ctx, cancel := context.WithCancel(t.Context())
		update := func(_ int, _ *mps.Effective, center *network.Tensor) (*network.Tensor, error) {
			switch left--; {
			case left >= 0:
				return center.Scale(2), nil
			case calls%3 == 0:
				return center.Prime(), nil
			case calls%3 == 1:
				return nil, nil
			}
			cancel()
			return nil, ctx.Err()
		}
		s := must(mps.NewSweeper(h, start))
		if _, err := s.Sweep(ctx, mps.Pass{Sites: width, Update: update, Between: update}); err == nil {
			t.Errorf("case %d: there is no error", calls)
		}
		cancel()
		same(t, "the state", dense(must(s.State())), dense(start), 1e-12)
		near(t, "the energy", must(s.Expect()), inner(dense(start), apply(dense(start))), 1e-10)
	}
}
