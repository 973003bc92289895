package gett

import (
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

// TestEveryStrategy runs what the cost estimate would never choose too: every
// lead and packing, with arbitrary boxes and numbers of threads.
func TestEveryStrategy(t *testing.T) {
	for _, set := range kernel.Supported() {
		t.Run(set.Name, func(t *testing.T) {
			t.Parallel()
			rng := rand.New(rand.NewPCG(1, 2))
			cases, splitDepths := 350, 0
			if testing.Short() {
				cases = 50
			}
			for i := range cases {
				c := trial.Random(rng, trial.DTypes[i%7], 100<<(i%8), 2)
				if i%4 == 1 {
					c = c.Scaled(rng)
				}
				f := trial.NewFixture(t, rng, c)
				for _, lead := range allLeads(Spec{Problem: c.Problem, A: c.A, B: c.B, C: c.C, Set: set}) {
					for packs := range 8 {
						s := lead.packing(packs, math.Inf(1))
						if s == nil {
							continue
						}
						s.cutAtRandom(rng)
						p := s.plan()
						if p.depthParts > 1 {
							splitDepths++
						}
						if err := f.Check(t, p); err != nil {
							t.Fatalf("%v\nwith %+v", err, s)
						}
					}
				}
				f.Free()
			}
			if splitDepths == 0 {
				t.Error("no plan split the depth")
			}
		})
	}
}

// cutAtRandom gives a strategy arbitrary boxes and threads.
func (s *strategy) cutAtRandom(rng *rand.Rand) {
	s.threads = 1 + rng.IntN(2)*rng.IntN(9)
	for k, x := range s.axes {
		if rng.IntN(len(s.axes)) < 2 {
			s.extent[k] = 1 + rng.IntN(x.size)
		}
	}
}

func TestBoxesThatStartWithinACacheLineDoNotStream(t *testing.T) {
	borrow(t, &farResult, 0)
	p := dotgeneral.Problem{Kept: []dotgeneral.Axis{{Size: 14, A: 1, C: 1}, {Size: 12, A: 20, C: 14}, {Size: 5, B: 1, C: 168}}}
	n := newNest(Spec{Problem: p, A: tensor.Float64, B: tensor.Float64, C: tensor.Float64, Set: kernel.Supported()[0]}, false)
	s := n.leads(kernel.AlongRows)[0].packing(1<<tA, math.Inf(1))
	for extents, want := range map[[2]int]bool{{14, 12}: true, {14, 4}: true, {14, 3}: false, {8, 1}: false} {
		if s.extent[s.lead[0]], s.extent[s.lead[1]] = extents[0], extents[1]; s.streams() != want {
			t.Errorf("boxes of %v: streams is %v", extents, !want)
		}
	}
}

func TestLoneSumsOfBothOperandsAreNotMultipliedOut(t *testing.T) {
	p := dotgeneral.Problem{
		Kept:   []dotgeneral.Axis{{Size: 100, A: 1, B: 1, C: 1}},
		Summed: []dotgeneral.Axis{{Size: 40, A: 100}, {Size: 50, B: 100}},
	}
	n := newNest(Spec{Problem: p, A: tensor.Int64, B: tensor.Int64, C: tensor.Int64, Set: kernel.Supported()[0]}, false)
	if len(n.terms[tA]) != 40 {
		t.Errorf("packing sums %d terms of A, want 40", len(n.terms[tA]))
	}
}

func TestPackingALongSumTakesManyBoxes(t *testing.T) {
	for _, kept := range []dotgeneral.Axis{{Size: 4000, C: 1}, {Size: 4000, A: 1, C: 1}} {
		p := dotgeneral.Problem{Kept: []dotgeneral.Axis{kept, {Size: 20, B: 1, C: 4000}}, Summed: []dotgeneral.Axis{{Size: 40000, A: 1}}}
		s := choose(Spec{Problem: p, A: tensor.Float64, B: tensor.Float64, C: tensor.Float64, Set: kernel.Supported()[0], Threads: 1})
		for i, volume := range s.measure().volume {
			if summed := volume * float64(len(s.terms[i])); summed > 1e8 {
				t.Errorf("%+v: a box of operand %d sums %g terms", kept, i, summed)
			}
		}
	}
}

func TestBitsDoNotDependOnAlignment(t *testing.T) {
	const m, n, k, h = 64, 48, 40, 40
	p := dotgeneral.Problem{
		Kept:   []dotgeneral.Axis{{Size: m, A: 1, C: 1}, {Size: n, B: k, C: m}, {Size: h, A: m * k, C: m * n}},
		Summed: []dotgeneral.Axis{{Size: k, A: m, B: 1}},
	}
	spec := Spec{Problem: p, A: tensor.Float64, B: tensor.Float64, C: tensor.Float64, Set: kernel.Supported()[0]}
	s := newNest(spec, false).leads(kernel.AlongRows)[0].packing(0, math.Inf(1))
	s.threads, s.extent[s.loops[depth][0]], s.extent[s.loops[rows][1]] = 2, 24, 3
	plan, rng := s.plan(), rand.New(rand.NewPCG(11, 12))
	if plan.askew == nil {
		if s.family.WholeLines {
			t.Fatal("there is no plan for a misplaced operand")
		}
		t.Skip("these kernels have one plan for any address")
	}
	data := make([]float64, m*k*h)
	for i := range data {
		data[i] = rng.NormFloat64()
	}
	var first []float64
	for shift := range s.family.Lanes {
		a, c := append(make([]float64, shift), data...)[shift:], make([]float64, m*n*h)
		if err := plan.Run(t.Context(), unsafe.Pointer(&c[0]), []unsafe.Pointer{unsafe.Pointer(&a[0]), unsafe.Pointer(&data[0])}); err != nil {
			t.Fatal(err)
		}
		if shift == 0 {
			first = c
		} else if !slices.Equal(c, first) {
			t.Errorf("the result differs with A shifted by %d elements", shift)
		}
	}
}

// borrow changes a figure for the length of a test.
func borrow(t *testing.T, figure *float64, value float64) {
	old := *figure
	t.Cleanup(func() { *figure = old })
	*figure = value
}

// TestStreaming lets small results stream.
func TestStreaming(t *testing.T) {
	borrow(t, &farResult, 0)
	rng, streamed := rand.New(rand.NewPCG(3, 4)), 0
	for i := range 200 {
		m, n, k, dtype := 4*(1+rng.IntN(24)), 1+rng.IntN(20), 1+rng.IntN(40), trial.DTypes[3+i%4]
		c := trial.Case{A: dtype, B: dtype, C: dtype, Problem: dotgeneral.Problem{
			Kept:   []dotgeneral.Axis{{Size: m, A: 1, C: 1}, {Size: n, B: k, C: m + 16*rng.IntN(2)}},
			Summed: []dotgeneral.Axis{{Size: k, A: m, B: 1}},
		}}
		f, s := trial.NewFixture(t, rng, c), choose(Spec{Problem: c.Problem, A: dtype, B: dtype, C: dtype, Set: kernel.Supported()[0], Threads: 2})
		if s.streams() {
			streamed++
		}
		if err := f.Check(t, s.plan()); err != nil {
			t.Fatal(err)
		}
		f.Free()
	}
	if streamed < 20 {
		t.Errorf("only %d cases streamed", streamed)
	}
}

// TestPanels packs A with every kind of edge: a narrow last panel, and ragged axes before
// and after the one that is cut.
func TestPanels(t *testing.T) {
	rng, cut := rand.New(rand.NewPCG(5, 6)), 0
	for i := range 400 {
		dtype, k := trial.DTypes[3+i%4], 16+rng.IntN(4)
		c := trial.Case{A: dtype, B: dtype, C: dtype}
		a, m := 1, 1
		for range 3 {
			size := 1 + rng.IntN(1+rng.IntN(24))
			c.Kept = append(c.Kept, dotgeneral.Axis{Size: size, A: a, C: m})
			a, m = a*size+1, m*size+rng.IntN(4)/3
		}
		c.Kept = append(c.Kept, dotgeneral.Axis{Size: 2, B: k, C: m})
		c.Summed = []dotgeneral.Axis{{Size: k, A: a, B: 1}}
		sets := kernel.Supported()
		n := newNest(Spec{Problem: c.Problem, A: dtype, B: dtype, C: dtype, Set: sets[rng.IntN(len(sets))]}, false)
		s := n.leads(kernel.AlongRows)[0].packing(1<<tA|rng.IntN(8), math.Inf(1))
		for _, i := range s.lead {
			s.extent[i] -= rng.IntN(2) * rng.IntN(s.extent[i])
		}
		if s.panels().width > 0 {
			cut++
		}
		f := trial.NewFixture(t, rng, c)
		if err := f.Check(t, s.plan()); err != nil {
			t.Fatalf("%v\nwith %+v", err, s)
		}
		f.Free()
	}
	if cut < 100 {
		t.Errorf("only %d cases had panels", cut)
	}
}

// TestEveryStrategyInSemirings is TestEveryStrategy for the kernels of the semirings.
func TestEveryStrategyInSemirings(t *testing.T) {
	rng, sets := rand.New(rand.NewPCG(9, 10)), kernel.Supported()
	cases := 800
	if testing.Short() {
		cases = 48
	}
	for i := range cases {
		a := trial.Algebras[i%len(trial.Algebras)]
		c := trial.Random(rng, a.DType, 100<<rng.IntN(5), 2).In(rng, a)
		for _, lead := range allLeads(Spec{Problem: c.Problem, A: c.A, B: c.B, C: c.C, Set: sets[rng.IntN(len(sets))]}) {
			s := lead.packing(rng.IntN(8), math.Inf(1))
			if s == nil {
				continue
			}
			s.cutAtRandom(rng)
			if err := trial.CheckSemiring(t, rng, c, s.plan()); err != nil {
				t.Fatalf("%v\nwith %+v", err, s)
			}
		}
	}
}
