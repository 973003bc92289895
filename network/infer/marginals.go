package infer

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tfx/tfx/network/internal/build"
	"github.com/tfx/tfx/network/solve"
	"github.com/tfx/tfx/tensor"
)

// Marginals returns the distribution of each variable given the evidence, and what [Model.Log10Z]
// does. They all come from the gradient of one contraction, which takes about three times as long
// as the contraction.
func (m Model) Marginals(ctx context.Context, e Evidence, opts solve.Options) (marginals [][]float64, log10Z float64, err error) {
	c, err := m.Contraction(e)
	if err != nil {
		return nil, 0, err
	}
	opts.Job.Scaled, opts.Job.Cotangent = true, tensor.Scalar(1.0)
	p, err := solve.New(ctx, c, true, opts)
	if err != nil {
		return nil, 0, err
	}
	outcome, err := p.Run(ctx)
	if err != nil {
		return nil, 0, err
	}
	z, err := build.Item[float64](outcome.Value)
	if err != nil {
		return nil, 0, err
	} else if z == 0 {
		return nil, math.Inf(-1), e.impossible()
	}
	byLabel, err := labelMarginals(p.Network.Expr.Inputs(), p.Network.Tensors, outcome.Gradients)
	if err != nil {
		return nil, 0, err
	}
	byLabel[-1] = []float64{1}
	marginals = make([][]float64, len(m.Sizes))
	for v, size := range m.Sizes {
		marginals[v] = make([]float64, size)
		label, values := m.trace(p, v)
		for i, value := range values {
			marginals[v][value] = byLabel[label][i]
		}
	}
	return marginals, log10(z, outcome.Exponent), nil
}

// labelMarginals uses that an operand times its gradient is the weight of each of its entries.
func labelMarginals(inputs [][]int, operands, gradients []*tensor.Tensor) (map[int][]float64, error) {
	marginals := map[int][]float64{}
	for k, labels := range inputs {
		weights, err := build.RowMajor[float64](operands[k])
		if err != nil {
			return nil, err
		}
		gradient, err := build.RowMajor[float64](gradients[k])
		if err != nil {
			return nil, err
		}
		floats.Mul(weights, gradient)
		stride := 1
		for axis, label := range slices.Backward(labels) {
			size := operands[k].Dim(axis)
			if marginals[label] == nil {
				marginal := make([]float64, size)
				for i, w := range weights {
					marginal[i/stride%size] += w
				}
				total := floats.Sum(marginal)
				for i := range marginal {
					marginal[i] /= total
				}
				marginals[label] = marginal
			}
			stride *= size
		}
	}
	return marginals, nil
}
