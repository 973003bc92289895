package gett

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/internal/trial"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

func wholeLines(t *testing.T) *kernel.Set {
	set := kernel.Supported()[0]
	if !set.Family(tensor.Float64).WholeLines {
		t.Skipf("a vector of %s is not a cache line", set.Name)
	}
	return set
}

func rounds(short, long int) int {
	if testing.Short() {
		return short
	}
	return long
}

// TestStaggering has runs start anywhere in a cache line, along the columns, the batch and the outer rows.
func TestStaggering(t *testing.T) {
	borrow(t, &farResult, 0)
	set, rng, staggered := wholeLines(t), rand.New(rand.NewPCG(11, 12)), 0
	cases := rounds(16, 200)
	for i := range cases {
		dtype := trial.DTypes[3+i%4]
		lanes := set.Family(dtype).Lanes
		m, n, k, h := minStaggered*lanes+rng.IntN(3*lanes), 13*lanes+rng.IntN(8), 1+rng.IntN(4), 1+rng.IntN(2)
		column := m + rng.IntN(3)
		outer := dotgeneral.Axis{Size: h, A: m*k + 1, B: n * k * rng.IntN(2), C: column*n + rng.IntN(3)}
		c := trial.Case{A: dtype, B: dtype, C: dtype, Problem: dotgeneral.Problem{
			Kept:   []dotgeneral.Axis{{Size: m, A: 1, C: 1}, {Size: n, B: k, C: column * (1 - 2*rng.IntN(2))}, outer},
			Summed: []dotgeneral.Axis{{Size: k, A: m, B: 1}},
		}}
		if i%3 == 0 {
			c = c.Scaled(rng)
		}
		spec := Spec{Problem: c.Problem, A: dtype, B: dtype, C: dtype, Set: set, Threads: 2}
		plans := []*Plan{New(spec)}
		if s := newNest(spec, false).leads(kernel.AlongRows)[0].packing(rng.IntN(4), math.Inf(1)); s != nil {
			plans = append(plans, s.plan())
		}
		f := trial.NewFixture(t, rng, c)
		for _, p := range plans {
			if p.shapes[0].stagger != nil {
				staggered++
			}
			if err := f.Check(t, p); err != nil {
				t.Fatalf("%v\nwith %+v", err, c)
			}
		}
		f.Free()
	}
	if staggered < cases/2 {
		t.Errorf("only %d plans staggered in %d cases", staggered, cases)
	}
}

// product returns a product of column-major matrices, cut into boxes.
func product(dtype tensor.DType, size, extent [numGroups]int, packs, threads int) (trial.Case, *strategy) {
	m, n, k := size[rows], size[cols], size[depth]
	c := trial.Case{A: dtype, B: dtype, C: dtype, Problem: dotgeneral.Problem{
		Kept:   []dotgeneral.Axis{{Size: m, A: 1, C: 1}, {Size: n, B: k, C: m}},
		Summed: []dotgeneral.Axis{{Size: k, A: m, B: 1}},
	}}
	spec := Spec{Problem: c.Problem, A: dtype, B: dtype, C: dtype, Set: kernel.Supported()[0]}
	s := newNest(spec, false).leads(kernel.AlongRows)[0].packing(packs, math.Inf(1))
	s.threads = threads
	for i, x := range s.axes {
		s.extent[i] = extent[x.group]
	}
	return c, s
}

// TestLookingAhead pretends that the second-level cache holds a few boxes and no operand.
func TestLookingAhead(t *testing.T) {
	wholeLines(t)
	rng := rand.New(rand.NewPCG(13, 14))
	for i := range rounds(8, 100) {
		dtype := trial.DTypes[3+i%4]
		borrow(t, &secondLevel, float64(4*40*40*dtype.Size()))
		size := [numGroups]int{1, 120 + rng.IntN(9), 20 + rng.IntN(9), 120 + rng.IntN(9)}
		c, s := product(dtype, size, [numGroups]int{1, 40, 14, 36 + rng.IntN(4)}, rng.IntN(8), 1+rng.IntN(3))
		f, p := trial.NewFixture(t, rng, c), s.plan()
		if !p.looksAhead {
			t.Errorf("%+v does not look ahead", s)
		}
		if err := f.Check(t, p); err != nil {
			t.Fatalf("%v\nwith %+v", err, s)
		}
		f.Free()
	}
}

// TestLongColumnsTimesAVector pretends that the matrix is beyond the second-level cache.
func TestLongColumnsTimesAVector(t *testing.T) {
	borrow(t, &secondLevel, 16<<10)
	rng := rand.New(rand.NewPCG(15, 16))
	for i := range rounds(4, 40) {
		size := [numGroups]int{1, 1024 + rng.IntN(2000), 1, maxStreams + 1 + rng.IntN(30)}
		c, _ := product(trial.DTypes[3+i%4], size, size, 0, 1)
		m := matrix{Spec: Spec{Problem: c.Problem, A: c.A, B: c.B, C: c.C, Set: kernel.Supported()[0], Threads: 1 + i%3}}
		if !m.choose() || m.form == kernel.AlongRows && m.extent[depth] > maxStreams {
			t.Errorf("%+v reads too many columns at once", m)
		}
		f := trial.NewFixture(t, rng, c)
		if err := f.Check(t, m.plan()); err != nil {
			t.Fatal(err)
		}
		f.Free()
	}
}

func TestRelayKeepsTheBits(t *testing.T) {
	rng := rand.New(rand.NewPCG(17, 18))
	random := func(n int) []float64 {
		x := make([]float64, n)
		for i := range x {
			x[i] = rng.NormFloat64()
		}
		return x
	}
	for range rounds(3, 40) {
		size := [numGroups]int{1, 200 + rng.IntN(300), 200 + rng.IntN(100), 300 + rng.IntN(200)}
		a, b, packs := random(size[rows]*size[depth]), random(size[depth]*size[cols]), rng.IntN(4)
		run := func(ctx context.Context, threads int) ([]float64, error) {
			_, s := product(tensor.Float64, size, [numGroups]int{1, 96, 150, 128}, packs, threads)
			p, c := s.plan(), random(size[rows]*size[cols])
			if p.relays != (threads > 1) {
				t.Fatalf("%v on %d threads: relays is %t", size, threads, p.relays)
			}
			return c, p.Run(ctx, unsafe.Pointer(&c[0]), []unsafe.Pointer{unsafe.Pointer(&a[0]), unsafe.Pointer(&b[0])})
		}
		want, err := run(t.Context(), 1)
		if err != nil {
			t.Fatal(err)
		}
		for _, threads := range []int{2, 3, 7} {
			if got, err := run(t.Context(), threads); err != nil || !slices.Equal(got, want) {
				t.Errorf("%v on %d threads differs from one thread, with error %v", size, threads, err)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := run(ctx, 3); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled run returned %v", err)
		}
	}
}
