package einsum_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

func withThreads(n int) *cpu.Backend { return must(cpu.New(cpu.Options{Threads: n})) }

// randomSlicing returns a random path with some labels sliced, or a limit that slices it.
func randomSlicing(rng *rand.Rand, p problem) einsum.Options {
	opts := einsum.Options{Path: randomPath(rng, len(p.inputs)), Backend: withThreads(1 + rng.IntN(4))}
	if rng.IntN(4) == 0 {
		opts.Path = nil
	}
	for _, label := range slices.Concat(p.inputs...) {
		if rng.IntN(4) == 0 {
			opts.Sliced = append(opts.Sliced, label)
		}
	}
	if rng.IntN(3) == 0 {
		opts.MaxSize = float64(int(1) << rng.IntN(6))
	}
	return opts
}

func (p problem) plan(t testing.TB, opts einsum.Options) *einsum.Plan {
	return must(einsum.NewPlan(t.Context(), must(einsum.FromLabels(p.inputs, p.output)), einsum.Specs(p.operands...), opts))
}

func TestSlicedAgainstNaiveLoops(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	cases, sliced, parallel := trials(2400), 0, 0
	for i := range cases {
		p := randomProblem(rng, 100<<(i%8))
		want, plan := p.naive(), p.plan(t, randomSlicing(rng, p))
		got, err := plan.Run(t.Context(), p.operands...)
		into := randomView(rng, p.dtype, p.shape(), false)
		if err = errors.Join(err, plan.RunInto(t.Context(), into, p.operands...)); err != nil || !equal(got, want) || !equal(into, want) {
			t.Fatalf("case %d on %v: error %v\n%v\ngot  %v\ninto %v\nwant %v", i, einsum.Specs(p.operands...), err, plan, got, into, want)
		}
		if plan.Tree().Log2Slices() > 0 {
			if sliced++; !strings.Contains(plan.String(), " 1 at a time") {
				parallel++
			}
		}
	}
	if sliced < cases/3 || parallel < cases/200 {
		t.Errorf("only %d cases were sliced, and %d ran in parallel", sliced, parallel)
	}
}

// grid returns the terms of an n by n lattice, whose first open sites each have an output label.
func grid(n, open int) (inputs [][]int, output []int) {
	for site := range n * n {
		var term []int
		for _, bond := range [][2]int{{site % n, 2*site - 2}, {(site + 1) % n, 2 * site}, {site / n, 2*(site-n) + 1}, {n - 1 - site/n, 2*site + 1}} {
			if bond[0] > 0 {
				term = append(term, bond[1])
			}
		}
		if site < open {
			term, output = append(term, 2*n*n+site), append(output, 2*n*n+site)
		}
		inputs = append(inputs, term)
	}
	return inputs, output
}

func randomGrid(dtype tensor.DType, n, open, bond int) (p problem) {
	p.inputs, p.output = grid(n, open)
	for i, term := range p.inputs {
		p.operands = append(p.operands, must(tensor.Random(dtype, uint64(i), slices.Repeat([]int{bond}, len(term))...)))
	}
	return p
}

// relativeError is the largest difference, over the largest element of want.
func relativeError(got, want *tensor.Tensor) float64 {
	var diff, top float64
	values := dense(got).ColMajor()
	for i, x := range dense(want).ColMajor() {
		diff, top = max(diff, math.Hypot(real(x-values[i]), imag(x-values[i]))), max(top, math.Hypot(real(x), imag(x)))
	}
	return diff / top
}

func TestLimitsAreMetAndRunsRepeat(t *testing.T) {
	for _, open := range []int{0, 1, 4} {
		p := randomGrid(tensor.Complex128, 5, open, 4)
		whole := p.plan(t, einsum.Options{})
		want := must(whole.Run(t.Context(), p.operands...))
		for _, threads := range []int{1, 3} {
			for _, opts := range []einsum.Options{{MaxSize: 256}, {MaxMemory: whole.PeakMemory() / 3}, {MaxMemory: whole.PeakMemory() / 3, Path: whole.Tree().Path()}} {
				opts.Backend = withThreads(threads)
				plan := p.plan(t, opts)
				if opts.MaxSize > 0 && plan.Tree().Log2Size() > 8.001 || opts.MaxMemory > 0 && plan.PeakMemory() > opts.MaxMemory {
					t.Errorf("%+v gave\n%v", opts, plan)
				}
				got := must(plan.Run(t.Context(), p.operands...))
				if e := relativeError(got, want); !(e < 1e-12) {
					t.Errorf("%+v is off by %g", opts, e)
				}
				if !equal(got, must(plan.Run(t.Context(), p.operands...))) {
					t.Errorf("%+v gave other bits when run again", opts)
				}
			}
		}
	}
}

func TestStepsRunOnlyWhenTheirSlicesChange(t *testing.T) {
	var calls int
	x := counting(3, 3)
	opts := einsum.Options{
		Backend: &spy{Backend: cpu.Default(), before: func() { calls++ }},
		Path:    pathopt.Path{{0, 1}, {0, 3}, {0, 2}, {0, 1}},
		Sliced:  []int{'d', 'e'},
	}
	operands := slices.Repeat([]*tensor.Tensor{x}, 5)
	got := must(newPlan(t, "ab,bc,cd,de,ef", opts, slices.Repeat([][]int{{3, 3}}, 5)...).Run(t.Context(), operands...))
	// The first step has no sliced label, the second has d, and the others have both.
	if calls != 1+3+9+9 || !equal(got, must(einsum.Contract("ab,bc,cd,de,ef", operands...))) {
		t.Errorf("%d steps ran, and gave %v", calls, got)
	}
}

func TestManySlicesKeepTheirPrecision(t *testing.T) {
	const n = 1 << 19
	x := must(tensor.Scalar[float32](0.1).Broadcast(n))
	plan := must(einsum.NewPlan(t.Context(), must(einsum.Parse("i->")), einsum.Specs(x), einsum.Options{Sliced: []int{'i'}}))
	// Added in sequence, they are off by 0.5%.
	if e := relativeError(must(plan.Run(t.Context(), x)), tensor.Scalar(0.1*n)); e > 1e-5 {
		t.Errorf("the sum is off by %g", e)
	}
}

func TestSlicedRunIntoAnOperand(t *testing.T) {
	for _, sliced := range []string{"i", "j", "ijk"} {
		x, y := counting(9, 9), counting(9, 9)
		want, opts := must(einsum.Contract("ij,jk->ki", x, y)), einsum.Options{}
		for _, label := range sliced {
			opts.Sliced = append(opts.Sliced, int(label))
		}
		if err := newPlan(t, "ij,jk->ki", opts, x.Shape(), y.Shape()).RunInto(t.Context(), x, x, y); err != nil || !equal(x, want) {
			t.Errorf("slicing %s: wrong result, or error %v", sliced, err)
		}
	}
}

func TestCancellationStopsBetweenSlices(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var steps int
	s := &spy{Backend: cpu.Default(), before: func() {
		if steps++; steps == 5 {
			cancel()
		}
	}}
	x := counting(20, 20)
	_, err := newPlan(t, "ab,bc", einsum.Options{Backend: s, Sliced: []int{'a', 'b'}}, x.Shape(), x.Shape()).Run(ctx, x, x)
	if !errors.Is(err, context.Canceled) || steps != 5 {
		t.Errorf("got %v after %d steps", err, steps)
	}
}

func TestFitSlicesWhatIsTooLarge(t *testing.T) {
	// This path makes an outer product of 2 PiB.
	path := pathopt.Path{{0, 1}, {0, 4}, {0, 3}, {0, 2}, {0, 1}}
	plan := newPlan(t, "a,b,c,a,b,c->", einsum.Options{Path: path}, slices.Repeat([][]int{{1 << 16}}, 6)...)
	fitted, err := plan.Fit(t.Context(), 0)
	if err != nil || plan.PeakMemory() < 0x1p51 || fitted.PeakMemory() > 0x1p46 || !slices.EqualFunc(fitted.Tree().Path(), plan.Tree().Path(), slices.Equal) {
		t.Errorf("got %v and\n%v", err, fitted)
	}
	small := newPlan(t, "i,i", einsum.Options{}, []int{9}, []int{9})
	if same, err := small.Fit(t.Context(), 0); same != small || err != nil {
		t.Errorf("a plan that fits gave %v and\n%v", err, same)
	}
	if _, err := small.Fit(t.Context(), 0x1p60); !errors.Is(err, tensor.ErrNoMemory) {
		t.Errorf("reserving an exbibyte gave %v", err)
	}
}

func TestYearsOfWorkAreRefused(t *testing.T) {
	x := must(counting(1, 1, 1).Broadcast(1<<20, 1<<20, 4))
	plan := newPlan(t, "abx,bcy,caz->", einsum.Options{MaxSize: 1 << 20}, x.Shape(), x.Shape(), x.Shape())
	if _, err := plan.Run(t.Context(), x, x, x); !errors.Is(err, einsum.ErrTooSlow) || !strings.Contains(err.Error(), "slices, or about") {
		t.Errorf("got %v for\n%v", err, plan)
	}
}

func TestBadSlicingIsAnError(t *testing.T) {
	x := counting(50, 50)
	for want, opts := range map[string]einsum.Options{
		"no label 'z'":     {Sliced: []int{'z'}},
		"negative or NaN":  {MaxSize: math.NaN()},
		"negative":         {MaxMemory: -1},
		"the result alone": {MaxMemory: 100},
		"only one of":      {Saved: new(einsum.SavedPlan), Path: pathopt.Path{{0, 1}}},
		"another network":  {Saved: new(einsum.SavedPlan)},
	} {
		if _, err := einsum.NewPlan(t.Context(), must(einsum.Parse("ij,jk")), einsum.Specs(x, x), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
