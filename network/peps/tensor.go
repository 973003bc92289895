package peps

import (
	"context"
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// number returns a real scalar, or NaN if it has failed.
func number(v *graph.Value) float64 {
	x, err := graph.Item[float64](v)
	if err != nil {
		return math.NaN()
	}
	return x
}

func norm(t *network.Tensor) float64 { return number(t.Norm()) }

func over(t *network.Tensor, divisor *graph.Value) *network.Tensor {
	return t.Map(func(v *graph.Value) *graph.Value { return v.Div(divisor) })
}

func times(t *network.Tensor, factor *graph.Value) *network.Tensor { return t.Map(factor.Mul) }

func reciprocal(v *graph.Value) *graph.Value { return graph.Scalar(1).Div(v) }

func converted(t *network.Tensor, dtype tensor.DType) *network.Tensor {
	return t.Map(func(v *graph.Value) *graph.Value { return v.Convert(dtype) })
}

func constant(t *network.Tensor) *network.Tensor { return t.Map((*graph.Value).StopGradient) }

// detached is like constant, and drops the context too, which may end before t does.
func detached(t *network.Tensor) *network.Tensor {
	return t.Map(func(v *graph.Value) *graph.Value { return v.StopGradient().WithContext(context.Background()) })
}

// variation returns zero, with the derivative of t.
func variation(t *network.Tensor) *network.Tensor { return t.Sub(constant(t)) }

// normalized scales t to a norm of 1, by a factor that has no derivative.
func normalized(t *network.Tensor) *network.Tensor { return over(t, constant(t).Norm()) }

// ones returns the tensor that stores 1 wherever t stores anything.
func ones(t *network.Tensor) *network.Tensor {
	return t.Map(func(v *graph.Value) *graph.Value {
		return graph.Scalar(1).Cast(v.DType()).BroadcastInDimSym(v.Dims(), nil)
	})
}

// renamed returns t with the second of each pair of indices in place of the first, all at once.
func renamed(t *network.Tensor, pairs ...network.Index) *network.Tensor {
	return t.Relabel(func(i network.Index) network.Index {
		for pair := range slices.Chunk(pairs, 2) {
			if i == pair[0] {
				return pair[1]
			}
		}
		return i
	})
}

// except returns the indices of t other than the given ones.
func except(t *network.Tensor, others ...network.Index) []network.Index {
	return slices.DeleteFunc(t.Indices(), func(i network.Index) bool { return slices.Contains(others, i) })
}

// adjoint returns that of t as a matrix with the given rows. With fermions it differs from Conj, so
// that a product with t has no signs, whichever way the legs point.
func adjoint(t *network.Tensor, rows ...network.Index) *network.Tensor {
	return t.Conj().Twist(slices.DeleteFunc(t.Indices(), func(i network.Index) bool { return t.Leg(i).In != slices.Contains(rows, i) })...)
}

// weighted returns the matrix whose element ij is that of m times f(row[i], col[j]). Row and col are
// dense vectors on its two indices.
func weighted(m, row, col *network.Tensor, f func(a, b *graph.Value) *graph.Value) *network.Tensor {
	spread := func(w *network.Tensor) *graph.Value { return ones(m).Weight(w).Like(m).Stored().Real() }
	return times(m, f(spread(row), spread(col)))
}

// polar returns the isometry that is nearest to a matrix with the given row index.
func polar(m *network.Tensor, row network.Index) *network.Tensor {
	f := m.SVD(linalg.Truncation{}, row)
	return f.Left.Mul(f.Right)
}
