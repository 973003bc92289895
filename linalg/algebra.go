package linalg

import (
	"context"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// This file is the notation of the derivative rules. With the batch axes last, a vector
// broadcasts against a matrix as a row, and a scalar against either.

// axesFrom returns the axes of v from first on.
func axesFrom(first int, v value) (axes []int) {
	for axis := first; axis < v.Rank(); axis++ {
		axes = append(axes, axis)
	}
	return axes
}

// product contracts an axis of a with one of b, and conjugates either if its axis is
// not that of a matrix product.
func product(a value, axisA int, b value, axisB int) value {
	batch := axesFrom(2, a)
	return a.DotGeneral(b, dotgeneral.Config{
		ContractA: []int{axisA}, ContractB: []int{axisB}, BatchA: batch, BatchB: batch,
		ConjA: axisA == 0 && a.DType().IsComplex(), ConjB: axisB == 1 && b.DType().IsComplex(),
	})
}

func times(a, b value) value        { return product(a, 1, b, 0) }
func adjointTimes(a, b value) value { return product(a, 0, b, 0) }
func timesAdjoint(a, b value) value { return product(a, 1, b, 1) }

func conjugate(a value) value {
	if a.DType().IsComplex() {
		return a.Conj()
	}
	return a
}

func adjoint(a value) value { return conjugate(a.Transpose(append([]int{1, 0}, axesFrom(2, a)...)...)) }

func hermitianPart(a value) value { return a.Add(adjoint(a)).Scale(0.5) }

// asColumn makes a vector broadcast against a matrix as a column.
func asColumn(v value) value {
	if v.Rank() == 0 {
		return v // It has failed.
	}
	return v.ReshapeSym(slices.Insert(v.Dims(), 1, graph.Size(1))...)
}

// leading returns the first n positions along an axis.
func leading(v value, axis int, n graph.Dim) value {
	if n.Equal(v.Dim(axis)) {
		return v
	}
	return v.SliceSym(axis, graph.Size(0), n, 1)
}

// reciprocal returns 1/x where usable is true, and 0 elsewhere. Its own derivative is finite.
func reciprocal(x, usable value) value {
	return usable.Cast(x.DType()).Div(usable.Select(x, graph.Scalar(1)))
}

// orOne returns x where it is positive, and 1 elsewhere.
func orOne(x value) value { return x.Greater(graph.Scalar(0)).Select(x, graph.Scalar(1)) }

func epsilon(dtype tensor.DType) float64 {
	if dtype.Real() == tensor.Float32 {
		return 0x1p-23
	}
	return 0x1p-52
}

// noiseOf returns the size under which elements of a spectrum, or gaps between them, are
// rounding errors.
func noiseOf(spectrum value) value {
	return spectrum.StopGradient().Abs().Pad(0, 0, 1).MaxAxes(0).Scale(32 * epsilon(spectrum.DType()))
}

// identities returns the identity in the shape and dtype of a batch of matrices.
func identities(a value) value {
	return graph.Apply(offsets{}, a).Equal(graph.Scalar(0)).Cast(a.DType())
}

// lowerHalf returns the lower triangle of a with half of its diagonal, given its offsets.
func lowerHalf(a, offset value) value {
	return a.Mul(offset.Cast(a.DType().Real()).Sign().Add(graph.Scalar(1)).Scale(0.5))
}

// offsets is the op that gives i − j at each position (i, j) of a batch of matrices.
type offsets struct{}

func (offsets) Name() string { return "diagonal_offsets" }

func (offsets) Attrs() []graph.Attr { return nil }

func (offsets) Infer(in []graph.Meta) ([]graph.Meta, error) {
	a, err := inferMatrices(in, 1)
	a.dtype = tensor.Int32
	return []graph.Meta{a.like(a.rows, a.cols)}, err
}

func (offsets) Eval(_ context.Context, _ device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	shape := slices.Repeat([]int{1}, in[0].Rank())
	shape[0], shape[1] = in[0].Dim(0), in[0].Dim(1)
	data := make([]int32, shape[0]*shape[1])
	for at := range data {
		data[at] = int32(at%shape[0] - at/shape[0])
	}
	t, err := tensor.FromColMajor(data, shape...)
	if err == nil {
		t, err = t.Broadcast(in[0].Shape()...)
	}
	return []*tensor.Tensor{t}, err
}

func (op offsets) Batch(in []value, _ []bool) ([]value, error) { return graph.ApplyAll(op, in...) }
