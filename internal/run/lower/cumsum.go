package lower

import (
	"context"
	"fmt"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/tensor"
)

// CumSum returns the running sums of a along an axis, in a dtype that it promotes to.
func (b *Builder) CumSum(a Array, axis int, dtype tensor.DType) Array {
	dst, n := b.New(dtype, a.Shape), a.Shape[axis]
	if accumulate := accumulators[dtype]; n < 2 || accumulate != nil && MemoryOf(b.Backend) == nil {
		if b.Copy(dst, a); n >= 2 {
			k := running{dtype, dst.layout().Len(), dst.Strides[axis], n}
			b.Call(fmt.Sprint("running", k), k, dst)
		}
		return dst
	}
	// With a back end's kernels alone: the running sums of pairs are every other one of the result.
	add := func(dst, x, y Array) {
		e := b.Expr(dst.Shape)
		e.StoreIn(dst, e.Apply(device.Add, e.Load(x), e.Load(y)))
	}
	a = b.Converted(a, dtype)
	odd, even := a.Slice(axis, 1, n/2, 2), (n-1)/2
	pairs := b.New(dtype, odd.Shape)
	add(pairs, a.Slice(axis, 0, n/2, 2), odd)
	sums := b.CumSum(pairs, axis, dtype)
	b.Copy(dst.Slice(axis, 0, 1, 1), a.Slice(axis, 0, 1, 1))
	b.Copy(dst.Slice(axis, 1, n/2, 2), sums)
	add(dst.Slice(axis, 2, even, 2), sums.Slice(axis, 0, even, 1), a.Slice(axis, 2, even, 2))
	return dst
}

// running is the kernel that turns a compact array into its running sums, in place.
type running struct {
	dtype                tensor.DType
	length, stride, size int
}

var accumulators = map[tensor.DType]func(running, unsafe.Pointer){
	tensor.Int64: accumulate[int64], tensor.Float32: accumulate[float32], tensor.Float64: accumulate[float64],
	tensor.Complex64: accumulate[complex64], tensor.Complex128: accumulate[complex128],
}

func accumulate[T number](k running, data unsafe.Pointer) {
	for rest := unsafe.Slice((*T)(data), k.length); len(rest) > 0; rest = rest[k.stride*k.size:] {
		later := rest[k.stride : k.stride*k.size]
		for i := range later {
			later[i] += rest[i]
		}
	}
}

func (running) Memory() (held, workspace int) { return 0, 0 }

func (k running) Run(_ context.Context, dst unsafe.Pointer, _ []unsafe.Pointer) error {
	accumulators[k.dtype](k, dst)
	return nil
}
