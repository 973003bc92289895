// Marginals finds the exact marginal of every variable of a Markov random field. They are the
// gradient of ln Z with respect to a field on each, so together they cost a few contractions.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network/generate"
)

// A model gives a state of its variables a probability in proportion to the product of its factors.
type model struct {
	states  []int // how many each variable has
	factors []factor
}

// A factor has a weight for each state of its variables, of which the last varies fastest.
type factor struct {
	variables []int
	weights   []float64
}

// grid returns a random model with a factor on each pair of neighbors. Every third variable has
// three states, and the others two.
func grid(rows, cols int, seed uint64) (m model) {
	rng := rand.New(rand.NewPCG(seed, 0))
	for v := range rows * cols {
		m.states = append(m.states, 2+v%3/2)
	}
	for a, b := range generate.Bonds(cols, rows) {
		weights := make([]float64, m.states[a]*m.states[b])
		for k := range weights {
			weights[k] = math.Exp(2 + rng.NormFloat64())
		}
		m.factors = append(m.factors, factor{[]int{a, b}, weights})
	}
	return m
}

// observe adds the evidence that a variable is in a state.
func (m *model) observe(variable, state int) {
	weights := make([]float64, m.states[variable])
	weights[state] = 1
	m.factors = append(m.factors, factor{[]int{variable}, weights})
}

// infer returns ln Z, and the probability of each state of each variable.
func (m *model) infer(ctx context.Context) (lnZ float64, marginals [][]float64, err error) {
	// A variable is a label, on as many operands as have it.
	var labels [][]int
	var fields, tables []*graph.Value
	for v, n := range m.states {
		labels, fields = append(labels, []int{v}), append(fields, graph.FromRowMajor(make([]float64, n), n))
	}
	for _, f := range m.factors {
		var shape []int
		for _, v := range f.variables {
			shape = append(shape, m.states[v])
		}
		labels, tables = append(labels, f.variables), append(tables, graph.FromRowMajor(f.weights, shape...))
	}
	expr, err := einsum.FromLabels(labels, nil)
	if err != nil {
		return 0, nil, err
	}
	specs, err := einsum.SpecsOf(append(fields, tables...)...)
	if err != nil {
		return 0, nil, err
	}
	plan, err := einsum.NewPlan(ctx, expr, specs, einsum.Options{})
	if err != nil {
		return 0, nil, err
	}
	value, grads, err := ad.ValueAndGrad(func(fields ...*graph.Value) *graph.Value {
		var operands []*graph.Value
		for _, field := range fields {
			operands = append(operands, field.Exp())
		}
		// Z itself would overflow.
		mantissa, exponent := plan.ApplyScaled(append(operands, tables...)...)
		return mantissa.Log().Add(exponent.Scale(math.Ln2))
	})(fields...)
	if err != nil {
		return 0, nil, err
	}
	for _, g := range grads {
		marginal, err := graph.RowMajor[float64](g)
		if err != nil {
			return 0, nil, err
		}
		marginals = append(marginals, marginal)
	}
	lnZ, err = graph.Item[float64](value)
	return lnZ, marginals, err
}

func main() {
	const rows, cols = 14, 20
	m := grid(rows, cols, 1)
	m.observe(0, 1)
	lnZ, marginals, err := m.infer(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d variables, %d factors: ln Z = %.9f\n", len(m.states), len(m.factors), lnZ)
	for v, p := range marginals[:6] {
		fmt.Printf("variable %d: %.6f\n", v, p)
	}
}
