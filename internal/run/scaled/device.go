package scaled

import (
	"cmp"
	"context"
	"math"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// remote is elements on a device, whose arithmetic is done by its kernels.
type remote struct {
	memory         device.Memory
	address        unsafe.Pointer
	dtype          tensor.DType // not complex
	shape, strides []int
}

// newRemote takes each complex number as two reals.
func newRemote(m device.Memory, address unsafe.Pointer, dtype tensor.DType, shape, strides []int) remote {
	r := remote{m, address, dtype.Real(), shape, strides}
	if dtype.IsComplex() {
		r.shape, r.strides = append([]int{2}, shape...), []int{1}
		for _, stride := range strides {
			r.strides = append(r.strides, 2*stride)
		}
	}
	return r
}

func remoteOf(t *tensor.Tensor) (remote, bool) {
	a, m := layout(t), lower.MemoryOf(device.Of(t))
	if m == nil {
		return remote{}, false
	}
	return newRemote(m, a.Address(), t.DType(), a.Shape(), a.Strides()), true
}

func (b *Block) remote() remote { return newRemote(b.Memory, b.Data, b.DType, []int{b.Len}, []int{1}) }

func (r remote) add(term unsafe.Pointer) error { return r.update(device.Add, term, r.strides) }

// update combines each element with one of another tensor, in place.
func (r remote) update(f device.Func, other unsafe.Pointer, strides []int) error {
	return r.run(f, device.Map{
		Shape: r.shape, Strides: r.strides,
		Operands: []device.Operand{{DType: r.dtype, Strides: r.strides}, {DType: r.dtype, Strides: strides}},
		Terms:    []device.Term{{Func: f, Args: []int{0, 1}, DType: r.dtype}},
	}, r.address, r.address, other)
}

// ldexp multiplies by 2^n, in steps whose factors the dtype holds.
func (r remote) ldexp(n int) error {
	step := 1000
	if r.dtype == tensor.Float32 {
		step = 100
	}
	// Three steps take any element out of range.
	for n = min(max(n, -3*step), 3*step); n != 0; {
		part := cmp.Or(n%step, min(max(n, -step), step))
		factor, err := tensor.Scalar(math.Ldexp(1, part)).Cast(r.dtype)
		if err == nil {
			factor, err = device.Upload(r.memory, factor)
		}
		if err == nil {
			err = cmp.Or(r.update(device.Mul, layout(factor).Address(), make([]int, len(r.shape))), factor.Free())
		}
		if n -= part; err != nil {
			return err
		}
	}
	return nil
}

// extent waits for the greatest and the least absolute value.
func (r remote) extent() (e Extent, err error) {
	if e.Top, err = r.extreme(device.Max, device.Abs); err != nil || e.Top == 0 {
		return noExtent, err
	}
	e.Bottom, err = r.extreme(device.Min, device.Rsqrt)
	return e, err
}

// extreme reduces the absolute values, with a function of 0 for those that are 0 or not finite.
func (r remote) extreme(reduce, ofZero device.Func) (_ float64, err error) {
	const x, size, difference, counts, zero, neutral = 0, 1, 2, 3, 4, 5
	m := device.Map{
		Shape: r.shape, Strides: make([]int, len(r.shape)), Reduce: reduce,
		Operands: []device.Operand{{DType: r.dtype, Strides: r.strides}},
		Terms: []device.Term{
			{Func: device.Abs, Args: []int{x}, DType: r.dtype},
			{Func: device.Sub, Args: []int{x, x}, DType: r.dtype},
			{Func: device.Less, Args: []int{difference, size}, DType: tensor.Bool},
			{Func: device.Cast, Args: []int{counts}, DType: r.dtype}, // 0 where it is selected
			{Func: ofZero, Args: []int{zero}, DType: r.dtype},
			{Func: device.Select, Args: []int{counts, size, neutral}, DType: r.dtype},
		},
	}
	for axis := range r.shape {
		m.Reduced = append(m.Reduced, axis)
	}
	found, err := lower.Empty(r.memory, r.dtype, nil)
	if err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, found.Free()) }()
	if err := r.run(reduce, m, layout(found).Address(), r.address); err != nil {
		return 0, err
	}
	got, err := device.Download(found)
	if err != nil {
		return 0, err
	}
	return (&Block{Data: layout(got).Data(), Len: 1, DType: r.dtype}).hostExtent().Top, nil
}

type prepared struct {
	device.Kernel
	memory device.Memory
}

var kernels = cache.New[prepared](4 << 20)

// run runs m, which f and r's layout identify.
func (r remote) run(f device.Func, m device.Map, dst unsafe.Pointer, operands ...unsafe.Pointer) (err error) {
	key := lower.AppendInts(lower.AppendSpec([]byte{byte(f)}, r.dtype, r.shape), r.strides...)
	key = lower.AppendDevice(key, r.memory)
	k, found := kernels.Get(key)
	if !found || k.memory != r.memory {
		k.memory = r.memory
		if k.Kernel, err = r.memory.Map(m); err != nil {
			return err
		}
		held, _ := k.Memory()
		kernels.Put(key, k, held+1024)
	}
	return k.Run(context.Background(), dst, operands)
}
