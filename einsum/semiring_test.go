package einsum_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

var (
	inf       = math.Inf(1)
	optimal   = []dotgeneral.Semiring{dotgeneral.MaxPlus, dotgeneral.MinPlus, dotgeneral.MaxTimes}
	semirings = append([]dotgeneral.Semiring{dotgeneral.LogSumExp, dotgeneral.Modulo(7), dotgeneral.Modulo(1<<31 - 1)}, optimal...)
)

// ringProblem is a problem in a semiring. Its numbers are all exact as float64.
type ringProblem struct {
	problem
	semiring dotgeneral.Semiring
}

func (p ringProblem) tropical() bool {
	return p.semiring == dotgeneral.MaxPlus || p.semiring == dotgeneral.MinPlus
}

// identities returns zero and one.
func (p ringProblem) identities() (zero, one float64) {
	switch p.semiring {
	case dotgeneral.MaxPlus, dotgeneral.LogSumExp:
		return -inf, 0
	case dotgeneral.MinPlus:
		return inf, 0
	}
	return 0, 1
}

func (p ringProblem) add(x, y float64) float64 {
	switch top := max(x, y); {
	case p.semiring.Modulus() > 0:
		return math.Mod(x+y, float64(p.semiring.Modulus()))
	case p.semiring == dotgeneral.MinPlus:
		return min(x, y)
	case p.semiring == dotgeneral.LogSumExp && !math.IsInf(top, 0):
		return top + math.Log(math.Exp(x-top)+math.Exp(y-top))
	default:
		return top
	}
}

func (p ringProblem) multiply(x, y float64) float64 {
	switch zero, _ := p.identities(); {
	case x == zero || y == zero:
		return zero
	case p.semiring.Modulus() > 0:
		m := p.semiring.Modulus()
		return float64((int64(x)*int64(y)%m + m) % m)
	case p.semiring == dotgeneral.MaxTimes:
		return x * y
	}
	return x + y
}

// number returns an element of t.
func (p ringProblem) number(t *tensor.Tensor, index []int) float64 {
	var n, top int64
	switch v := must(t.At(index...)).(type) {
	case float32:
		return float64(v)
	case float64:
		return v
	case int32:
		n, top = int64(v), math.MaxInt32
	case int64:
		n, top = v, math.MaxInt64
	}
	if p.tropical() && (n == top || n == ^top) {
		return float64(n) * inf
	}
	return float64(n)
}

// fill gives a view random numbers, with some infinities.
func (p ringProblem) fill(rng *rand.Rand, t *tensor.Tensor) {
	zero, _ := p.identities()
	rarity := 4 << rng.IntN(8)
	for index := range t.All() {
		x := float64(rng.IntN(41) - 20)
		switch {
		case p.semiring.Modulus() > 0:
			x = float64(int32(rng.Uint32()))
		case rng.IntN(rarity) == 0:
			x = zero
		case rng.IntN(16*rarity) == 0:
			x = math.Copysign(inf, 0.5-zero)
		case p.semiring == dotgeneral.MaxTimes:
			x = float64(1+rng.IntN(7)) / 4
		}
		var err error
		switch dtype := t.DType(); {
		case dtype == tensor.Float32:
			err = must(tensor.As[float32](t)).Set(float32(x), index...)
		case dtype == tensor.Float64:
			err = must(tensor.As[float64](t)).Set(x, index...)
		case dtype == tensor.Int32:
			err = must(tensor.As[int32](t)).Set(int32(min(max(x, math.MinInt32), math.MaxInt32)), index...)
		case x == inf:
			err = must(tensor.As[int64](t)).Set(math.MaxInt64, index...)
		default:
			err = must(tensor.As[int64](t)).Set(int64(max(x, math.MinInt64)), index...)
		}
		must(0, err)
	}
}

func randomRingProblem(rng *rand.Rand, s dotgeneral.Semiring, maxWork int) ringProblem {
	p := ringProblem{randomProblem(rng, maxWork), s}
	suited := slices.DeleteFunc(slices.Clone(dtypes), func(d tensor.DType) bool { return s.Check(d) != nil })
	dtype := suited[rng.IntN(len(suited))]
	p.dtype = tensor.Bool
	for i, t := range p.operands {
		if rng.IntN(4) == 0 {
			dtype = suited[rng.IntN(len(suited))]
		}
		p.operands[i], p.dtype = randomView(rng, dtype, t.Shape(), false), tensor.Promote(p.dtype, dtype)
		p.fill(rng, p.operands[i])
	}
	return p
}

// term returns the product of the operands at a value of each label.
func (p ringProblem) term(values []int) float64 {
	_, product := p.identities()
	for i, labels := range p.inputs {
		index := make([]int, len(labels))
		for axis, label := range labels {
			index[axis] = min(values[label], p.operands[i].Dim(axis)-1)
		}
		product = p.multiply(product, p.number(p.operands[i], index))
	}
	return product
}

// loops returns the sum of the terms for each index of the result that has any, and of them all.
func (p ringProblem) loops() (sums map[string]float64, total float64) {
	total, _ = p.identities()
	sums, index := map[string]float64{}, make([]int, len(p.output))
	for values := range must(tensor.Zeros(tensor.Bool, p.sizes...)).All() {
		for axis, label := range p.output {
			index[axis] = values[label]
		}
		key, term := fmt.Sprint(index), p.term(values)
		total = p.add(total, term)
		if sum, found := sums[key]; found {
			term = p.add(sum, term)
		}
		sums[key] = term
	}
	return sums, total
}

// check compares results with plain loops.
func (p ringProblem) check(t *testing.T, plan *einsum.Plan, results ...*tensor.Tensor) {
	t.Helper()
	sums, _ := p.loops()
	var tolerance float64
	if p.semiring == dotgeneral.LogSumExp {
		tolerance = map[tensor.DType]float64{tensor.Float32: 2e-4, tensor.Float64: 1e-11}[p.dtype]
	}
	for k, result := range results {
		if result = must(device.Download(result)); result.DType() != p.dtype || !slices.Equal(result.Shape(), p.shape()) {
			t.Fatalf("got %v for\n%v", result.Spec(), plan)
		}
		for index := range result.All() {
			want, found := sums[fmt.Sprint(index)]
			if !found {
				want, _ = p.identities()
			}
			if got := p.number(result, index); got != want && !(math.Abs(got-want) <= tolerance) {
				t.Fatalf("result %d has %v at %v, want %v, for %v\n%v", k, got, index, want, einsum.Specs(p.operands...), plan)
			}
		}
	}
}

// randomPlan returns a plan that may be sliced or on a device, and the operands for it.
func (p ringProblem) randomPlan(t *testing.T, rng *rand.Rand) (*einsum.Plan, []*tensor.Tensor) {
	opts, operands := randomSlicing(rng, p.problem), p.operands
	if rng.IntN(3) == 0 {
		opts.Sliced, opts.MaxSize = nil, 0
	}
	if opts.Semiring = p.semiring; rng.IntN(5) == 0 {
		opts.Backend, operands = gpu, must(gpu.Twins(operands...))
	}
	return p.plan(t, opts), operands
}

func TestSemiringsAgainstPlainLoops(t *testing.T) {
	rng := rand.New(rand.NewPCG(21, 22))
	cases, sliced, empty := trials(3000), 0, 0
	for i := range cases {
		if i == cases/2 {
			einsum.UseTeams(t, 64, 1)
		}
		p := randomRingProblem(rng, semirings[i%len(semirings)], 50<<rng.IntN(7))
		plan, operands := p.randomPlan(t, rng)
		into := randomView(rng, p.dtype, p.shape(), false)
		if operands[0] != p.operands[0] {
			into = must(gpu.Twins(into))[0]
		}
		got, err := plan.Run(t.Context(), operands...)
		if err = errors.Join(err, plan.RunInto(t.Context(), into, operands...)); err != nil {
			t.Fatalf("case %d: %v\n%v", i, err, plan)
		}
		p.check(t, plan, got, into)
		if plan.Tree().Log2Slices() > 0 {
			sliced++
		} else if slices.Contains(p.sizes, 0) {
			empty++
		}
	}
	if sliced < cases/5 || empty < cases/100 {
		t.Errorf("only %d cases were sliced, and %d empty", sliced, empty)
	}
}

// Each case is cut into shards, which are stopped, resumed on other ranks, and merged.
func TestSemiringJobsAgainstPlainLoops(t *testing.T) {
	rng, dir := rand.New(rand.NewPCG(23, 24)), t.TempDir()
	cases, stops := trials(90), 0
	for i := range cases {
		p := randomRingProblem(rng, semirings[i%len(semirings)], 200<<rng.IntN(4))
		opts, backend := randomSlicing(rng, p.problem), &fuse{Backend: withThreads(1)}
		opts.Backend, opts.Sliced, opts.Semiring = backend, append(opts.Sliced, p.inputs[0]...), p.semiring
		plan, job := p.plan(t, opts), einsum.Job{Shards: 1 + rng.IntN(3)}
		var files []string
		for job.Shard = range job.Shards {
			job.Checkpoint = filepath.Join(dir, fmt.Sprint(i, "-", job.Shard))
			for patience := 1 + rng.IntN(12); ; patience *= 5 {
				ctx, cancel := context.WithCancel(t.Context())
				backend.blow = cancel
				backend.left.Store(int64(patience))
				_, err := runOn(ctx, t, 1+rng.IntN(3), job, plan, p.operands)
				if cancel(); err == nil {
					break
				}
				if stops++; !errors.Is(err, context.Canceled) {
					t.Fatalf("case %d: %v\n%v", i, err, plan)
				}
			}
			files = append(files, job.Checkpoint)
		}
		got := must(einsum.Merge(t.Context(), files...))
		if p.check(t, plan, got.Value); got.Semiring != p.semiring {
			t.Errorf("the outcome is in %v, not %v", got.Semiring, p.semiring)
		}
	}
	if stops < cases/2 {
		t.Errorf("only %d runs were stopped", stops)
	}
}

func TestAModulusOf63Bits(t *testing.T) {
	const modulus = 1<<63 - 25
	x, want := make([]int64, 40), new(big.Int)
	for i := range x {
		x[i] = int64(uint64(i+1) * 0x9e3779b97f4a7c15)
		want.Add(want, new(big.Int).Exp(big.NewInt(x[i]), big.NewInt(3), nil))
	}
	v := must(tensor.FromColMajor(x, len(x)))
	p := problem{inputs: [][]int{{0}, {0}, {0}}, operands: []*tensor.Tensor{v, v, v}}
	got := must(runOn(t.Context(), t, 3, einsum.Job{}, p.plan(t, einsum.Options{Semiring: dotgeneral.Modulo(modulus), Sliced: []int{0}}), p.operands))
	if want.Mod(want, big.NewInt(modulus)); must(got.Value.At()) != want.Int64() {
		t.Errorf("got %v, want %v", got.Value, want)
	}
}

func TestASemiringIsPartOfAJob(t *testing.T) {
	p, job := randomGrid(tensor.Float64, 2, 0, 2), einsum.Job{Checkpoint: filepath.Join(t.TempDir(), "run.tfx")}
	must(job.Run(t.Context(), p.plan(t, einsum.Options{Semiring: dotgeneral.MaxPlus}), p.operands...))
	for _, s := range []dotgeneral.Semiring{dotgeneral.Ordinary, dotgeneral.MinPlus} {
		_, err := job.Run(t.Context(), p.plan(t, einsum.Options{Semiring: s}), p.operands...)
		if !errors.Is(err, einsum.ErrJobFile) || !strings.Contains(err.Error(), "the semiring max-plus") {
			t.Errorf("in %v: %v", s, err)
		}
	}
}

func TestWhatASemiringLacksIsAnError(t *testing.T) {
	p := randomGrid(tensor.Float64, 2, 0, 2)
	plan, ctx := p.plan(t, einsum.Options{Semiring: dotgeneral.MaxPlus}), t.Context()
	var values []*graph.Value
	for _, x := range p.operands {
		values = append(values, graph.Input(x.DType(), x.Shape()...))
	}
	_, _, scaled := plan.RunScaled(ctx, p.operands...)
	_, scaledJob := einsum.Job{Scaled: true}.Run(ctx, plan, p.operands...)
	_, gradients := einsum.Job{Cotangent: tensor.Scalar(1.0)}.Run(ctx, plan, p.operands...)
	mantissa, _ := plan.ApplyScaled(values...)
	_, dtype := einsum.NewPlan(ctx, must(einsum.Parse("i")), []tensor.Spec{{DType: tensor.Complex64, Shape: []int{2}}}, einsum.Options{Semiring: dotgeneral.MaxPlus})
	_, assignment := p.plan(t, einsum.Options{Semiring: dotgeneral.LogSumExp}).Assignment(ctx, p.operands...)
	for i, err := range []error{scaled, scaledJob, gradients, plan.Apply(values...).Err(), mantissa.Err(), dtype, assignment} {
		if !errors.Is(err, einsum.ErrOperand) || !strings.Contains(err.Error(), "semiring max-plus") {
			t.Errorf("case %d: %v", i, err)
		}
	}
}
