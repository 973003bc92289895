package devicesim

import (
	"unsafe"

	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Twins returns copies of host tensors on the device that, unlike those of
// device.Upload, have the same strides.
func (d *Device) Twins(tensors ...*tensor.Tensor) (twins []*tensor.Tensor, err error) {
	for _, t := range tensors {
		a, size := (*strided.Array)(t), t.DType().Size()
		lo, hi := 0, -1
		if a.Len() > 0 {
			lo, hi = a.Span()
		}
		buffer, err := strided.Upload(d, unsafe.Add(a.Data(), lo*size), (hi-lo+1)*size)
		if err != nil {
			return nil, err
		}
		twins = append(twins, (*tensor.Tensor)(buffer.Array(-lo*size, a.DType(), a.Shape(), a.Strides())))
	}
	return twins, nil
}
