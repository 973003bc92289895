package graph

import (
	"errors"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// viewer is an op whose result can be a view of its one input, which then takes no code.
type viewer interface {
	// view may fail for any reason. The op is then lowered, which copies or names the fault.
	view(a *strided.Array, elemSize int) (*strided.Array, error)
}

var errNoView = errors.New("no view gives the result")

// viewOf returns the result of op on eager inputs if that is a view, and otherwise nil.
func viewOf(op Op, backend device.Backend, inputs []*Value) *tensor.Tensor {
	v, ok := op.(viewer)
	if !ok || len(inputs) != 1 || !isPlaced(backend, inputs[0].data) {
		return nil
	}
	a, err := v.view((*strided.Array)(inputs[0].data), inputs[0].data.DType().Size())
	if err != nil {
		return nil
	}
	return (*tensor.Tensor)(a)
}

// isPlaced reports whether t is in the memory of backend, which may be nil.
func isPlaced(backend device.Backend, t *tensor.Tensor) bool {
	return (*strided.Array)(t).On(lower.MemoryOf(backend)) == nil
}

// appendSizes appends dims to shape. It fails if one is symbolic.
func appendSizes(shape []int, dims ...Dim) ([]int, error) {
	for _, d := range dims {
		n, fixed := d.Int()
		if !fixed {
			return nil, errNoView
		}
		shape = append(shape, n)
	}
	return shape, nil
}

func (passThrough) view(a *strided.Array, _ int) (*strided.Array, error) { return a, nil }

func (t transpose) view(a *strided.Array, _ int) (*strided.Array, error) { return a.Transpose(t.axes) }

func (d extractDiag) view(a *strided.Array, _ int) (*strided.Array, error) {
	return a.ExtractDiag(d.keep, d.drop)
}

func (s slice) view(a *strided.Array, elemSize int) (*strided.Array, error) {
	ends, err := appendSizes(make([]int, 0, 2), s.start, s.stop)
	if err != nil || -s.step == s.step {
		return nil, errNoView
	}
	return a.Slice(s.axis, ends[0], ends[1], s.step, elemSize)
}

func (r reshape) view(a *strided.Array, elemSize int) (*strided.Array, error) {
	shape, err := appendSizes(make([]int, 0, 8), r.shape...)
	if err != nil {
		return nil, err
	}
	return a.Reshape(shape, elemSize, func(*strided.Array) (*strided.Array, error) { return nil, errNoView })
}

func (b broadcast) view(a *strided.Array, elemSize int) (*strided.Array, error) {
	shape, err := appendSizes(make([]int, 0, 8), b.shape...)
	if err != nil {
		return nil, err
	}
	return a.BroadcastInDim(shape, b.axes, elemSize)
}

func (op *elementwise) view(a *strided.Array, _ int) (*strided.Array, error) {
	if op.keeps == nil || op.emit != nil || !op.keeps(tensor.DType(a.DType())) {
		return nil, errNoView
	}
	return a, nil
}
