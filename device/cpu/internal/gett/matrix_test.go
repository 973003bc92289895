package gett

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/internal/trial"
	"github.com/tfx/tfx/dotgeneral"
)

// randomMatrices returns a product of matrices in either order, with padding, gaps and reversals.
func randomMatrices(rng *rand.Rand) trial.Case {
	size := func() int { return int(math.Exp(4.7 * rng.Float64())) }
	strides := func(rows, cols int) (down, across int) {
		step := []int{1, 1, 1, 1, 1, 1, 2, -1}[rng.IntN(8)]
		if rng.IntN(2) == 0 {
			return step, rows*max(step, 1) + rng.IntN(3)
		}
		return cols*max(step, 1) + rng.IntN(3), step
	}
	m, n, k := dotgeneral.Axis{Size: size()}, dotgeneral.Axis{Size: size()}, dotgeneral.Axis{Size: size()}
	m.A, k.A = strides(m.Size, k.Size)
	k.B, n.B = strides(k.Size, n.Size)
	m.C, n.C = strides(m.Size, n.Size)
	dtype := trial.DTypes[rng.IntN(7)]
	return trial.Case{A: dtype, B: dtype, C: dtype, Problem: dotgeneral.Problem{
		Kept: []dotgeneral.Axis{m, n}, Summed: []dotgeneral.Axis{k},
		ConjA: dtype.IsComplex() && rng.IntN(2) == 0, ConjB: dtype.IsComplex() && rng.IntN(2) == 0,
	}}
}

// TestMatrices runs the closed form as it is chosen, and with arbitrary boxes, packing and threads.
func TestMatrices(t *testing.T) {
	rng, sets := rand.New(rand.NewPCG(7, 8)), kernel.Supported()
	cases, split, narrow := 4000, 0, 0
	if testing.Short() {
		cases = 500
	}
	for i := range cases {
		c := randomMatrices(rng)
		if i%2 == 0 {
			c = c.Scaled(rng)
		}
		m := matrix{Spec: Spec{Problem: c.Problem, A: c.A, B: c.B, C: c.C, Set: sets[rng.IntN(len(sets))], Threads: 1 + rng.IntN(6)}}
		if !m.choose() {
			t.Fatalf("no closed form for %+v", c)
		}
		f := trial.NewFixture(t, rng, c)
		for range 3 {
			p := m.plan()
			if err := f.Check(t, p); err != nil {
				t.Fatalf("%v\nwith %+v", err, m)
			}
			if p.depthParts > 1 {
				split++
			}
			if pack := p.shapes[0].pack[tA]; pack != nil && pack.narrow != nil {
				narrow++
			}
			g := 1 + rng.IntN(3)
			m.extent[g], m.threads = 1+rng.IntN(m.size[g]), 1+rng.IntN(6)
			m.packed[rng.IntN(3)] = true
		}
		f.Free()
	}
	if split == 0 || narrow == 0 {
		t.Errorf("%d plans split the depth, and %d had a narrow panel", split, narrow)
	}
}
