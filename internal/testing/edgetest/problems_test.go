package edgetest

import (
	"context"
	"math"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network/circuit"
	"github.com/tfx/tfx/network/count"
	"github.com/tfx/tfx/network/infer"
	"github.com/tfx/tfx/network/simplify"
	"github.com/tfx/tfx/network/solve"
)

func (e edges) addProblems(ctx context.Context) {
	add(e, simplify.Options{KeepLabels: true}, simplify.Options{Semiring: dotgeneral.MaxPlus}, simplify.Options{Semiring: dotgeneral.Modulo(1)})
	add(e, solve.Options{NoSimplify: true}, solve.Options{Job: einsum.Job{Shards: 2}}, solve.Options{Einsum: einsum.Options{Sliced: []int{-1}}},
		solve.Options{Einsum: einsum.Options{Semiring: dotgeneral.MaxPlus}})

	gates := add(e, circuit.Gate{Name: "h", Qubits: []int{0}}, circuit.Gate{Name: "rx", Qubits: []int{1}, Angles: []float64{1e308}, Controls: []int{0}},
		circuit.Gate{Name: "h", Qubits: []int{-1}}, circuit.Gate{Name: "phase", Angles: []float64{math.NaN()}}, circuit.Gate{Name: "swap"})
	add(e, circuit.Circuit{Qubits: 2}, circuit.Circuit{Qubits: 2, Gates: gates[1:3]}, circuit.Circuit{Qubits: 2, Gates: gates}, circuit.Circuit{Qubits: huge})
	add(e, circuit.Amplitude{Mantissa: 1i, Exponent: math.MinInt}, circuit.Amplitude{Mantissa: complex(math.NaN(), math.Inf(1))})
	only(e, []string{"0*", "1*"})

	add(e, infer.Model{Sizes: []int{2, 1}}, infer.Model{Sizes: []int{huge}}, infer.Model{Sizes: []int{0}}, infer.Model{Factors: []infer.Factor{{Table: []float64{0}}}},
		infer.Model{Sizes: []int{2}, Factors: []infer.Factor{{Scope: []int{0}}}}, infer.Model{Factors: []infer.Factor{{Scope: []int{-1}}}})
	add(e, infer.Evidence{0: 1}, infer.Evidence{-1: 0}, infer.Evidence{0: huge})
	add(e, [][]float64{nil, {math.NaN()}})

	formulas := add(e, count.Formula{Variables: 3, Clauses: [][]int{{1, -2}}}, count.Formula{Variables: -1}, count.Formula{Variables: huge},
		count.Formula{Clauses: [][]int{nil}}, count.Formula{Variables: 1, Clauses: [][]int{{math.MinInt}}},
		count.Formula{Variables: 1, Weights: map[int]float64{1: math.NaN()}})
	problem := must(solve.New(ctx, must(formulas[1].Contraction()), true, solve.Options{}))
	add(e, problem)
	add(e, problem.Network)
}
