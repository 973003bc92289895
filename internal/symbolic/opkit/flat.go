package opkit

import (
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Layout lays floating-point and complex tensors end to end in one real vector on the host.
// The dot product of two such vectors is Re⟨a, b⟩.
type Layout struct {
	specs []tensor.Spec
	ends  []int
}

// LayoutOf returns the layout of tensors like the given ones.
func LayoutOf(tensors []*tensor.Tensor) (l Layout) {
	end := 0
	for _, t := range tensors {
		if end += t.Len(); t.DType().IsComplex() {
			end += t.Len()
		}
		l.specs, l.ends = append(l.specs, t.Spec()), append(l.ends, end)
	}
	return l
}

// Len returns the length of a vector.
func (l Layout) Len() int { return l.start(len(l.ends)) }

func (l Layout) start(i int) int {
	if i == 0 {
		return 0
	}
	return l.ends[i-1]
}

// Parts returns the part of a vector that holds each tensor.
func (l Layout) Parts(vector []float64) [][]float64 {
	parts := make([][]float64, len(l.ends))
	for i, end := range l.ends {
		parts[i] = vector[l.start(i):end]
	}
	return parts
}

// Flatten copies tensors, which must be like the layout's, into a vector.
func (l Layout) Flatten(vector []float64, tensors []*tensor.Tensor) error {
	for i, part := range l.Parts(vector) {
		t, err := device.Download(tensors[i])
		if wide := tensor.Promote(l.specs[i].DType, tensor.Float64); err == nil && (t.DType() != wide || !(*strided.Array)(t).IsColMajor()) {
			t, err = t.Cast(wide)
		}
		if err != nil {
			return err
		}
		if len(part) > 0 {
			copy(part, unsafe.Slice((*float64)((*strided.Array)(t).Data()), len(part)))
		}
	}
	return nil
}

// Tensors undoes Flatten, on a back end. Those of double precision on the host share the vector's memory.
func (l Layout) Tensors(backend device.Backend, vector []float64) (tensors []*tensor.Tensor, err error) {
	tensors = make([]*tensor.Tensor, len(l.specs))
	for i, part := range l.Parts(vector) {
		spec, t := l.specs[i], (*tensor.Tensor)(nil)
		if spec.DType.IsComplex() {
			t, err = tensor.FromColMajor(unsafe.Slice((*complex128)(unsafe.Pointer(unsafe.SliceData(part))), len(part)/2), spec.Shape...)
		} else {
			t, err = tensor.FromColMajor(slices.Clip(part), spec.Shape...)
		}
		if err == nil && t.DType() != spec.DType {
			t, err = t.Cast(spec.DType)
		}
		if err == nil && backend != nil {
			t, err = device.Upload(backend, t)
		}
		if tensors[i] = t; err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

// Epsilon returns the machine epsilon of the least precise tensor.
func (l Layout) Epsilon() float64 {
	if slices.ContainsFunc(l.specs, func(s tensor.Spec) bool { return s.DType.Real() == tensor.Float32 }) {
		return 0x1p-23
	}
	return 0x1p-52
}
