//go:build gorgonia

package cuda

import (
	"fmt"
	"slices"

	"gorgonia.org/cu"

	"github.com/tfx/tfx/device/cuda/internal/driver"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// OpenContext returns a back end that works in a context of gorgonia.org/cu, and makes
// its calls of the driver through that package. The context must outlive it, and
// decides the GPU, so opts.Device is ignored. The back end's work keeps its order with
// work on the default stream. It needs the build tag gorgonia.
func OpenContext(context cu.CUContext, opts Options) (*Backend, error) {
	return start(driver.Borrow(context), opts.TF32)
}

// Wrap returns a compact column-major tensor over memory of b's context, with no
// copy. The memory remains the caller's, who must keep it until the work on the
// tensor is done. It needs the build tag gorgonia.
func (b *Backend) Wrap(data cu.DevicePtr, dtype tensor.DType, shape ...int) (*tensor.Tensor, error) {
	if !dtype.Valid() || dtype.IsUserDefined() {
		return nil, b.named(fmt.Errorf("%w: a GPU cannot hold %v", tensor.ErrDType, dtype))
	}
	n, err := strided.Count(shape, dtype.Size())
	if err != nil {
		return nil, b.named(err)
	}
	err = b.do(func() error {
		size, base, err := data.AddressRange()
		if err != nil {
			return fmt.Errorf("%v is not in an allocation: %w", data, err)
		}
		if room := int(size) - int(data-base); room < n*dtype.Size() || int(data)%dtype.Size() != 0 {
			return fmt.Errorf("%w: %v%v needs %d bytes aligned to %d, and there are %d at %v",
				tensor.ErrShape, dtype, shape, n*dtype.Size(), dtype.Size(), room, data)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	buffer := strided.Borrow(b, pointerTo(driver.Address(data)))
	return (*tensor.Tensor)(buffer.Array(0, uint32(dtype), slices.Clone(shape), strided.ColMajor(shape))), nil
}

// Pointer returns where the element of t whose indices are all 0 lies in b's memory.
// The others follow by t's strides. Keep t alive for as long as the pointer is in use.
// It needs the build tag gorgonia.
func (b *Backend) Pointer(t *tensor.Tensor) (cu.DevicePtr, error) {
	a := (*strided.Array)(t)
	if !a.Valid() {
		return 0, tensor.ErrNil
	}
	if err := a.On(b); err != nil {
		return 0, err
	}
	return cu.DevicePtr(addressOf(a.Address())), nil
}
