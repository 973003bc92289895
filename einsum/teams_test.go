package einsum_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

func TestTeamsAgainstNaiveLoops(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	var counts [3]int
	for i := range trials(1200) {
		einsum.UseTeams(t, float64(int(16)<<rng.IntN(6)), []float64{0, 200e-9, 1}[i%3])
		p := randomProblem(rng, 2000)
		for len(p.inputs) < 3 {
			p = randomProblem(rng, 2000)
		}
		opts := einsum.Options{Path: randomPath(rng, len(p.inputs)), Backend: must(cpu.New(cpu.Options{Threads: 1 + rng.IntN(3)}))}
		plan := must(einsum.NewPlan(t.Context(), must(einsum.FromLabels(p.inputs, p.output)), einsum.Specs(p.operands...), opts))
		branches, even, ragged := plan.Teams(t)
		for k, n := range [...]int{branches, even, ragged} {
			counts[k] += min(n, 1)
		}
		want, into := p.naive(), randomView(rng, p.dtype, p.shape(), false)
		if err := plan.RunInto(t.Context(), into, p.operands...); err != nil {
			t.Fatal(err)
		}
		if !equal(into, want) || !equal(must(plan.Run(t.Context(), p.operands...)), want) {
			t.Fatalf("case %d: %s on %v along %v is wrong", i, p.text(), einsum.Specs(p.operands...), opts.Path)
		}
	}
	if slices.Min(counts[:]) < trials(15) {
		t.Errorf("the cases with branches, even chains and ragged chains are too few: %v", counts)
	}
}

// Chains that are alike share their kernels, and none copies what grows with the network.
func TestManyChainsCostLittleEach(t *testing.T) {
	const n = 4000
	inputs, specs := [][]int{{n, 0}}, []tensor.Spec{{DType: tensor.Float64, Shape: []int{1 << 19, 4}}}
	opts, widths := einsum.Options{Backend: withThreads(2)}, []int{4, 4, 4, 128, 128}
	for i := range n - 1 {
		inputs = append(inputs, []int{i, i + 1})
		specs = append(specs, tensor.Spec{DType: tensor.Float64, Shape: []int{widths[i%5], widths[(i+1)%5]}})
		opts.Path = append(opts.Path, []int{0, n - 1 - i})
	}
	opts.Path[0][1] = 1
	expr := must(einsum.FromLabels(inputs, []int{n, n - 1}))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	plan := must(einsum.NewPlan(t.Context(), expr, specs, opts))
	runtime.ReadMemStats(&after)
	_, even, ragged := plan.Teams(t)
	if each := (after.TotalAlloc - before.TotalAlloc) / n; even+ragged < n/10 || each > 16<<10 {
		t.Errorf("%d chains took %d bytes for each operand", even+ragged, each)
	}
}

// TestGatesOnAStateAreBlocked has the real thresholds. Each gate swaps its two wires, so the
// result is a permutation of the state's axes.
func TestGatesOnAStateAreBlocked(t *testing.T) {
	const wires, gates = 19, 12
	state := must(tensor.Random(tensor.Float64, 1, slices.Repeat([]int{2}, wires)...))
	swap := must(tensor.FromColMajor([]float64{1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1}, 2, 2, 2, 2))
	labels := make([]int, wires)
	for i := range labels {
		labels[i] = i
	}
	inputs, operands, moved := [][]int{slices.Clone(labels)}, []*tensor.Tensor{state}, slices.Clone(labels)
	opts := einsum.Options{Backend: must(cpu.New(cpu.Options{Threads: 2}))}
	for g := range gates {
		a, b, next := g%5, 5+g%7, wires+2*g
		inputs, operands = append(inputs, []int{labels[a], labels[b], next, next + 1}), append(operands, swap)
		labels[a], labels[b], moved[a], moved[b] = next, next+1, moved[b], moved[a]
		opts.Path = append(opts.Path, []int{0, gates - g})
	}
	opts.Path[0][1] = 1
	plan := must(einsum.NewPlan(t.Context(), must(einsum.FromLabels(inputs, labels)), einsum.Specs(operands...), opts))
	if _, even, _ := plan.Teams(t); even == 0 {
		t.Error("no steps are blocked")
	}
	if !equal(must(plan.Run(t.Context(), operands...)), must(state.Transpose(moved...))) {
		t.Error("the state is wrong")
	}
}
