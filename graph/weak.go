package graph

import (
	"math"

	"github.com/tfx/tfx/tensor"
)

// outgrows reports whether a weak scalar is out of the range of the other inputs' dtype,
// though the op's result need not be.
func (op *elementwise) outgrows(weak *Value, strong tensor.DType) bool {
	if strong == tensor.Int32 && op.fn.Result(strong) == tensor.Bool {
		x, _ := weak.data.At()
		n, _ := x.(int64)
		return n != int64(int32(n))
	}
	if strong.Real() != tensor.Float32 {
		return false
	}
	var size float64
	switch x, _ := weak.data.At(); x := x.(type) {
	case float64:
		size = math.Abs(x)
	case complex128:
		size = max(math.Abs(real(x)), math.Abs(imag(x)))
	}
	return 0 < size && size < 0x1p-126 || math.MaxFloat32 < size && size <= math.MaxFloat64
}

// applyWidened computes in 64 bits, and rounds only the result.
func (op *elementwise) applyWidened(inputs []*Value, strong tensor.DType) *Value {
	wide := tensor.Promote(strong, tensor.Int64)
	for i := op.conditions(); i < len(inputs); i++ {
		if !inputs[i].weak {
			inputs[i] = inputs[i].Convert(wide)
		}
	}
	switch result := op.apply(inputs...); result.DType() {
	case tensor.Float64:
		return result.Cast(tensor.Float32)
	case tensor.Complex128:
		return result.Cast(tensor.Complex64)
	default:
		return result
	}
}
