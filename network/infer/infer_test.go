package infer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/tfx/tfx/network/infer"
	"github.com/tfx/tfx/network/solve"
)

// It rains on one day in five. How likely is it to have rained, if the grass is wet?
func ExampleModel_Marginals() {
	const rain, wet = 0, 1
	model := infer.Model{Sizes: []int{2, 2}, Factors: []infer.Factor{
		{Scope: []int{rain}, Table: []float64{0.8, 0.2}},
		{Scope: []int{rain, wet}, Table: []float64{0.9, 0.1, 0.1, 0.9}},
	}}
	marginals, _, err := model.Marginals(context.Background(), infer.Evidence{wet: 1}, solve.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", marginals[rain])
	// Output: [0.308 0.692]
}

// randomModel has entries that differ by up to 10^spread.
func randomModel(rng *rand.Rand, spread float64) (m infer.Model, e infer.Evidence) {
	e = infer.Evidence{}
	for v := range 1 + rng.IntN(8) {
		if m.Sizes = append(m.Sizes, 1+rng.IntN(3)); rng.IntN(6) == 0 {
			e[v] = rng.IntN(m.Sizes[v])
		}
	}
	for range rng.IntN(20) {
		f, entries, sparse := infer.Factor{Scope: rng.Perm(len(m.Sizes))[:min(rng.IntN(4), len(m.Sizes))]}, 1, rng.IntN(5) == 0
		for _, v := range f.Scope {
			entries *= m.Sizes[v]
		}
		for i := range entries {
			if f.Table = append(f.Table, math.Pow(10, spread*(rng.Float64()-0.5))); sparse && rng.IntN(2) == 0 {
				f.Table[i] = 0
			}
		}
		m.Factors = append(m.Factors, f)
	}
	return m, e
}

func logWeight(m infer.Model, e infer.Evidence, x []int) (sum float64) {
	for v, value := range e {
		if x[v] != value {
			return math.Inf(-1)
		}
	}
	for _, f := range m.Factors {
		entry, stride := 0, 1
		for _, v := range slices.Backward(f.Scope) {
			entry, stride = entry+stride*x[v], stride*m.Sizes[v]
		}
		sum += math.Log10(f.Table[entry])
	}
	return sum
}

func enumerate(m infer.Model, e infer.Evidence) (log10Z, log10Max float64, marginals [][]float64) {
	all := [][]int{nil}
	for _, size := range m.Sizes {
		var longer [][]int
		for _, x := range all {
			for value := range size {
				longer = append(longer, append(slices.Clone(x), value))
			}
		}
		all, marginals = longer, append(marginals, make([]float64, size))
	}
	logs := make([]float64, len(all))
	for i, x := range all {
		logs[i] = math.Ln10 * logWeight(m, e, x)
	}
	logZ := floats.LogSumExp(logs)
	for i, x := range all {
		for v, value := range x {
			marginals[v][value] += math.Exp(logs[i] - logZ)
		}
	}
	return logZ / math.Ln10, floats.Max(logs) / math.Ln10, marginals
}

func TestAgainstEnumeration(t *testing.T) {
	rng, cases := rand.New(rand.NewPCG(1, 2)), 3000
	if testing.Short() {
		cases = 200
	}
	for i := range cases {
		m, e := randomModel(rng, []float64{0, 2, 2, 100, 600}[i%5])
		opts := solve.Options{NoSimplify: i%3 == 0}
		wantZ, wantMax, want := enumerate(m, e)
		z, errZ := m.Log10Z(t.Context(), e, opts)
		marginals, zToo, errMarginals := m.Marginals(t.Context(), e, opts)
		best, most, errMAP := m.MAP(t.Context(), e, opts)
		for _, err := range []error{errZ, errMarginals, errMAP} {
			if math.IsInf(wantZ, -1) != errors.Is(err, infer.ErrImpossible) || !math.IsInf(wantZ, -1) && err != nil {
				t.Fatalf("case %d: log10 Z is %v, but the error %v", i, wantZ, err)
			}
		}
		if errZ != nil {
			continue
		}
		if got, want := []float64{z, zToo, most, logWeight(m, e, best)}, []float64{wantZ, wantZ, wantMax, wantMax}; !floats.EqualApprox(got, want, 1e-10) {
			t.Fatalf("case %d: got %v, want %v", i, got, want)
		}
		if !floats.EqualApprox(slices.Concat(marginals...), slices.Concat(want...), 1e-10) {
			t.Fatalf("case %d: the marginals are %v, not %v", i, marginals, want)
		}
	}
}
