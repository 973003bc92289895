package einsum_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

// The cheapest way from a start, through one of two towns and then one of two others, to an end.
func ExamplePlan_Assignment() {
	first, _ := tensor.FromRowMajor([]float64{1, 4}, 2)
	roads, _ := tensor.FromRowMajor([]float64{math.Inf(1), 7, 1, 5}, 2, 2)
	last, _ := tensor.FromRowMajor([]float64{2, 1}, 2)
	expr, _ := einsum.Parse("i,ij,j->")
	ctx := context.Background()
	plan, err := einsum.NewPlan(ctx, expr, einsum.Specs(first, roads, last), einsum.Options{Semiring: dotgeneral.MinPlus})
	if err != nil {
		log.Fatal(err)
	}
	cost, err := plan.Run(ctx, first, roads, last)
	if err != nil {
		log.Fatal(err)
	}
	way, err := plan.Assignment(ctx, first, roads, last) // way[n] is the value of plan.Labels()[n]
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v at %c = %v\n", cost, plan.Labels(), way)
	// Output: 7 at [i j] = [1 0]
}

// attained evaluates an assignment.
func (p ringProblem) attained(plan *einsum.Plan, assignment []int) float64 {
	values := make([]int, slices.Max(append(plan.Labels(), 0))+1)
	for i, label := range plan.Labels() {
		if values[label] = assignment[i]; p.sizes != nil && assignment[i] >= p.sizes[label] {
			return math.NaN()
		}
	}
	return p.term(values)
}

func TestAssignmentsAttainTheBestOfPlainLoops(t *testing.T) {
	rng, cases := rand.New(rand.NewPCG(25, 26)), trials(1800)
	for i := range cases {
		if i == cases/3 {
			einsum.OpenFewLabels(t)
		}
		p := randomRingProblem(rng, optimal[i%len(optimal)], 50<<rng.IntN(7))
		plan, operands := p.randomPlan(t, rng)
		assignment, err := plan.Assignment(t.Context(), operands...)
		if slices.Contains(p.sizes, 0) && errors.Is(err, einsum.ErrOperand) {
			continue
		} else if err != nil {
			t.Fatalf("case %d: %v\n%v", i, err, plan)
		}
		if _, want := p.loops(); p.attained(plan, assignment) != want {
			t.Fatalf("case %d: %v gives %v, not %v\n%v", i, assignment, p.attained(plan, assignment), want, plan)
		}
	}
}

func TestAssignmentsOfLattices(t *testing.T) {
	for _, opts := range []einsum.Options{{}, {MaxSize: 1 << 7}, {MaxMemory: 8 << 10}} {
		opts.Semiring = dotgeneral.MinPlus
		p := ringProblem{randomGrid(tensor.Float64, 8, 0, 2), opts.Semiring}
		plan := p.plan(t, opts)
		want := p.number(must(plan.Run(t.Context(), p.operands...)), nil)
		if got := p.attained(plan, must(plan.Assignment(t.Context(), p.operands...))); !(math.Abs(got-want) < 1e-12) {
			t.Errorf("got %v, want %v\n%v", got, want, plan)
		}
	}
}

// Each step of the chain is likeliest if it flips, and the first state is likeliest 1.
func TestAssignmentOfProductsOutOfRange(t *testing.T) {
	for _, scale := range []float64{1e-5, 1e5} {
		p := problem{inputs: [][]int{{0}}, operands: []*tensor.Tensor{must(tensor.FromColMajor([]float64{1, 2}, 2))}}
		step := matrix(2, scale, 2*scale, 2*scale, scale)
		for i := range 200 {
			p.inputs, p.operands = append(p.inputs, []int{i, i + 1}), append(p.operands, step)
		}
		for i, value := range must(p.plan(t, einsum.Options{Semiring: dotgeneral.MaxTimes}).Assignment(t.Context(), p.operands...)) {
			if value != 1-i%2 {
				t.Fatalf("with steps of %v, state %d is %d", scale, i, value)
			}
		}
	}
}

func TestNoAssignmentAttainsNaN(t *testing.T) {
	p := problem{inputs: [][]int{{0, 1}}, operands: []*tensor.Tensor{matrix(2, 1, 2, math.NaN(), 4)}}
	for _, s := range optimal {
		if got, err := p.plan(t, einsum.Options{Semiring: s}).Assignment(t.Context(), p.operands...); !errors.Is(err, einsum.ErrOperand) {
			t.Errorf("in %v: got %v, %v", s, got, err)
		}
	}
}

// BenchmarkAssignment sets the time of an assignment beside that of the value.
func BenchmarkAssignment(b *testing.B) {
	p := randomGrid(tensor.Float64, 20, 0, 2)
	for _, limit := range []float64{0, 1 << 18} {
		plan := p.plan(b, einsum.Options{Semiring: dotgeneral.MaxPlus, MaxSize: limit})
		b.Run(fmt.Sprint("limit=", limit, "/value"), func(b *testing.B) {
			for b.Loop() {
				must(plan.Run(b.Context(), p.operands...))
			}
		})
		b.Run(fmt.Sprint("limit=", limit, "/assignment"), func(b *testing.B) {
			for b.Loop() {
				must(plan.Assignment(b.Context(), p.operands...))
			}
		})
	}
}
