package linalg

import (
	"context"
	"fmt"
	"math"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// rank is the op that says how many values of a spectrum to keep.
type rank struct {
	Truncation
	hermitian bool
}

// truncate returns the values to keep, and if s is eager the share of the others.
func (op rank) truncate(s value) (kept, discarded value) {
	if !s.IsTraced() {
		// On a small matrix, operations would take longer than the decomposition.
		spectrum, err := read[float64](s, tensor.Float64)
		if err != nil {
			failed := graph.Fail(op.Name(), err, s)
			return failed, failed
		}
		r := op.of(spectrum)
		return leading(s, 0, graph.Size(r)), scalarLike(s, op.weight(spectrum, r)/max(op.weight(spectrum, 0), 1))
	}
	kept = s
	if op.MaxRank > 0 {
		kept = leading(s, 0, s.Dim(0).Min(graph.Size(op.MaxRank)))
	}
	if op.Floor > 0 || op.Cutoff > 0 || op.Degeneracy > 0 {
		kept = kept.DynamicTruncate(graph.Apply(op, s), 0)
	}
	return kept, nil
}

// share returns the weight of the values of s after the first r, as a fraction of the total.
func (op rank) share(s value, r graph.Dim) value {
	dropped := s.SliceSym(0, r, s.Dim(0), 1)
	if op.hermitian {
		return dropped.Abs().Sum().Div(orOne(s.Abs().Sum()))
	}
	dropped = dropped.Div(orOne(Norm(s)))
	return dropped.Mul(dropped).Sum()
}

func (rank) Name() string { return "truncation_rank" }

func (op rank) Attrs() []graph.Attr {
	return []graph.Attr{
		{Name: "max", Value: op.MaxRank}, {Name: "min", Value: op.MinRank}, {Name: "floor", Value: op.Floor},
		{Name: "cutoff", Value: op.Cutoff}, {Name: "degeneracy", Value: op.Degeneracy}, {Name: "hermitian", Value: op.hermitian},
	}
}

func (rank) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) != 1 || in[0].Rank() != 1 {
		return nil, fmt.Errorf("%w: it takes a vector", tensor.ErrShape)
	}
	return []graph.Meta{{DType: tensor.Int64}}, nil
}

func (rank) Batch([]value, []bool) ([]value, error) {
	return nil, fmt.Errorf("%w: the rank would vary over the batch; truncate by MaxRank alone", tensor.ErrShape)
}

func (op rank) Eval(_ context.Context, _ device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	s, err := elements[float64](in[0], tensor.Float64)
	return []*tensor.Tensor{tensor.Scalar(int64(op.of(s)))}, err
}

// weightOf returns the weight of value i, where that of the first is 1.
func (op rank) weightOf(spectrum []float64, i int) float64 {
	size := math.Abs(spectrum[i] / spectrum[0])
	if op.hermitian {
		return size
	}
	return size * size
}

// weight returns that of the values from first on.
func (op rank) weight(spectrum []float64, first int) (sum float64) {
	for i := len(spectrum) - 1; i >= first && spectrum[0] != 0; i-- {
		sum += op.weightOf(spectrum, i)
	}
	return sum
}

// isFull reports whether MaxRank is what holds the rank at r, if only by leaving no room for a multiplet.
func (op rank) isFull(spectrum []float64, r int) bool {
	op.Degeneracy = 0
	return r == op.MaxRank || op.MaxRank > 0 && op.of(spectrum) > r
}

// of returns the rank. The values after the first MaxRank + 1 count only by their weight.
func (op rank) of(spectrum []float64) int {
	n := len(spectrum)
	least, most := min(max(op.MinRank, 1), n), n
	if op.MaxRank > 0 {
		most = min(op.MaxRank, n)
	}
	if n == 0 || spectrum[0] == 0 {
		if op.Floor > 0 || op.Cutoff > 0 {
			return least
		}
		return most
	}
	size := func(i int) float64 { return math.Abs(spectrum[i] / spectrum[0]) }
	r, dropped, total := n, 0.0, op.weight(spectrum, 0)
	for ; r > least; r-- {
		dropped += op.weightOf(spectrum, r-1)
		if r <= most && size(r-1) >= op.Floor && (op.Cutoff == 0 || dropped > op.Cutoff*total) {
			break
		}
	}
	if op.Degeneracy == 0 {
		return r
	}
	parts := func(r int) bool { return r < n && size(r) > 0 && size(r-1)-size(r) <= op.Degeneracy*size(r-1) }
	for end := r; end <= most; end++ {
		if !parts(end) {
			return end
		}
	}
	for start := r; start >= least; start-- {
		if !parts(start) {
			return start
		}
	}
	return r
}
