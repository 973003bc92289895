package infer

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/run/job"
	"github.com/tfx/tfx/network/internal/build"
	"github.com/tfx/tfx/network/solve"
	"github.com/tfx/tfx/tensor"
)

// Marginals returns the distribution of each variable given the evidence, and what [Model.Log10Z]
// does. They all come from the gradient of one contraction, which takes about three times as long
// as the contraction. If the gradient spans more than the range of a float64, each variable takes
// a contraction of its own.
func (m Model) Marginals(ctx context.Context, e Evidence, opts solve.Options) (marginals [][]float64, log10Z float64, err error) {
	c, err := m.Contraction(e)
	if err != nil {
		return nil, 0, err
	}
	opts.Job.Scaled = true
	p, err := solve.New(ctx, c, true, opts)
	if err != nil {
		return nil, 0, err
	}
	byLabel, log10Z, err := byGradient(ctx, p)
	if errors.Is(err, job.ErrFarApart) {
		byLabel, log10Z, err = oneByOne(ctx, p)
	}
	if err != nil {
		return nil, 0, err
	} else if math.IsInf(log10Z, -1) {
		return nil, log10Z, e.impossible()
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
	return marginals, log10Z, nil
}

// normalize scales weights to add up to 1, and returns their sum.
func normalize(weights []float64) float64 {
	total := floats.Sum(weights)
	for i := range weights {
		weights[i] /= total
	}
	return total
}

// byGradient returns the marginal of each label, since an operand times its gradient is the
// weight of each of its entries.
func byGradient(ctx context.Context, p solve.Problem) (marginals map[int][]float64, log10Z float64, err error) {
	p.Options.Job.Cotangent = tensor.Scalar(1.0)
	outcome, err := p.Run(ctx)
	if err != nil {
		return nil, 0, err
	}
	z, err := build.Item[float64](outcome.Value)
	if err != nil || z == 0 {
		return nil, math.Inf(-1), err
	}
	marginals = map[int][]float64{}
	for k, labels := range p.Network.Expr.Inputs() {
		operand := p.Network.Tensors[k]
		weights, err := build.RowMajor[float64](operand)
		if err != nil {
			return nil, 0, err
		}
		gradient, err := build.RowMajor[float64](outcome.Gradients[k])
		if err != nil {
			return nil, 0, err
		}
		// The weights fall short if the exponent has no room for an element of the gradient that matters.
		if floats.Mul(weights, gradient); !(math.Abs(normalize(weights)/z-1) < 1e-11) || z < 0x1p-900 {
			return nil, 0, job.ErrFarApart
		}
		stride := 1
		for axis, label := range slices.Backward(labels) {
			size := operand.Dim(axis)
			if marginals[label] == nil {
				marginals[label] = make([]float64, size)
				for i, w := range weights {
					marginals[label][i/stride%size] += w
				}
			}
			stride *= size
		}
	}
	return marginals, log10(z, outcome.Exponent), nil
}

// oneByOne is byGradient with a contraction for each label, which is left open in it. A saved plan
// and a checkpoint are for the closed network, and so are not used.
func oneByOne(ctx context.Context, p solve.Problem) (marginals map[int][]float64, log10Z float64, err error) {
	p.Options.Job.Checkpoint, p.Options.Einsum.Saved = "", nil
	inputs, marginals := p.Network.Expr.Inputs(), map[int][]float64{}
	outputs := [][]int{nil}
	for _, label := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(inputs...)))) {
		outputs = append(outputs, []int{label})
	}
	for _, output := range outputs {
		if p.Network.Expr, err = einsum.FromLabels(inputs, output); err != nil {
			return nil, 0, err
		}
		outcome, err := p.Run(ctx)
		if err != nil {
			return nil, 0, err
		}
		weights, err := build.RowMajor[float64](outcome.Value)
		if err != nil {
			return nil, 0, err
		}
		if log10Z = log10(normalize(weights), outcome.Exponent); output != nil {
			marginals[output[0]] = weights
		}
	}
	return marginals, log10Z, nil
}
