package scaled

import (
	"context"
	"runtime"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// Engine does the arithmetic of one contraction. It is safe for concurrent use.
type Engine struct {
	backend device.Backend
	dtype   tensor.DType // the least in which anything is computed
	threads int          // of the host
	kernels *cache.Cache[device.Kernel]
}

// NewEngine returns the engine for a result of a real or complex dtype.
func NewEngine(backend device.Backend, dtype tensor.DType) *Engine {
	host, ok := backend.(*cpu.Backend)
	if !ok {
		host = cpu.Default()
	}
	return &Engine{backend, dtype, max(host.Threads(), 1), cache.New[device.Kernel](32 << 20)}
}

// run runs the kernel for a kind of task on the loops of p, which prepare makes if it is new.
func (e *Engine) run(ctx context.Context, kind byte, p dotgeneral.Problem, prepare func() (device.Kernel, error), tensors ...*tensor.Tensor) (err error) {
	defer runtime.KeepAlive(tensors)
	key := lower.AppendInts(append(make([]byte, 0, 128), kind), len(p.Kept), len(p.Summed))
	for _, axes := range [][]dotgeneral.Axis{p.Kept, p.Summed} {
		for _, x := range axes {
			key = lower.AppendInts(key, x.Size, x.A, x.B, x.C)
		}
	}
	addresses := make([]unsafe.Pointer, len(tensors))
	for i, t := range tensors {
		key, addresses[i] = lower.AppendInts(key, int(t.DType())), layout(t).Address()
	}
	kernel, found := e.kernels.Get(key)
	if !found {
		if kernel, err = prepare(); err != nil {
			return err
		}
		held, _ := kernel.Memory()
		e.kernels.Put(key, kernel, held+256)
	}
	return kernel.Run(ctx, addresses[0], addresses[1:])
}

// dot returns the contraction p of x and y, or the sum of x if y is nil.
func (e *Engine) dot(ctx context.Context, p dotgeneral.Problem, dtype tensor.DType, shape []int, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	dst, err := lower.Empty(e.backend, dtype, shape)
	if err != nil {
		return nil, err
	}
	if y == nil {
		return dst, e.run(ctx, 's', p, func() (device.Kernel, error) { p := p.Fuse(); return e.backend.Sum(p.Kept, p.Summed, dtype, x.DType()) }, dst, x)
	}
	return dst, e.run(ctx, 'd', p, func() (device.Kernel, error) { return e.backend.Dot(p.Fuse(), dtype, x.DType(), y.DType()) }, dst, x, y)
}

// elementwise stores in dst a function of tensors of its shape, one or two.
func (e *Engine) elementwise(ctx context.Context, f device.Func, dst *tensor.Tensor, operands ...*tensor.Tensor) error {
	shape, strides := layout(dst).Shape(), layout(dst).Strides()
	p := dotgeneral.Problem{Kept: loops(shape, layout(operands[0]).Strides(), layout(operands[len(operands)-1]).Strides(), strides)}
	return e.run(ctx, byte(f), p, func() (device.Kernel, error) {
		m := device.Map{Shape: slices.Clone(shape), Strides: slices.Clone(strides), Terms: []device.Term{{Func: f, DType: dst.DType()}}}
		for i, t := range operands {
			m.Operands = append(m.Operands, device.Operand{DType: t.DType(), Strides: slices.Clone(layout(t).Strides())})
			m.Terms[0].Args = append(m.Terms[0].Args, i)
		}
		return e.backend.Map(m)
	}, append([]*tensor.Tensor{dst}, operands...)...)
}

// Map returns a function of t, such as device.Cast, as a compact column-major tensor.
func (e *Engine) Map(ctx context.Context, f device.Func, t *tensor.Tensor, dtype tensor.DType) (*tensor.Tensor, error) {
	dst, err := lower.Empty(e.backend, dtype, layout(t).Shape())
	if err != nil {
		return nil, err
	}
	return dst, e.elementwise(ctx, f, dst, t)
}

// gathered returns t on the back end with the given exponent. If its elements must be
// rescaled, that is done in a dtype that also holds the given one.
func (e *Engine) gathered(ctx context.Context, t *Tensor, dtype tensor.DType, exponent int64) (_ *Tensor, err error) {
	a := Array{Tensor: t.array.Tensor, Exponent: exponent}
	switch {
	case t.spread():
		if a.Tensor, err = t.array.Gather(exponent); err == nil {
			a.Tensor, err = device.Upload(e.backend, a.Tensor)
		}
	case t.array.Exponent == exponent:
		return t, nil
	case !t.span.Empty():
		if a.Tensor, err = e.Map(ctx, device.Cast, a.Tensor, tensor.Promote(t.dtype(), dtype)); err == nil {
			err = Ldexp(a.Tensor, t.array.Exponent-exponent)
		}
	}
	return t.with(a), err
}

// spreadOut returns t with an exponent for each element.
func (e *Engine) spreadOut(t *Tensor) (*Tensor, error) {
	if t.spread() {
		return t, nil
	}
	a, err := SpreadZeros(e.dtype, layout(t.array.Tensor).Shape())
	if err != nil {
		return nil, err
	}
	host, err := device.Download(t.array.Tensor)
	if err != nil {
		return nil, err
	}
	return t.with(a), a.Add(All, Array{Tensor: host, Exponent: t.array.Exponent}, true)
}

// Fetch returns t on the host with the given axes. It is repeated along those that it lacks.
func Fetch(t *Tensor, labels, shape []int) (Array, error) {
	host, err := device.Download(t.array.Tensor)
	if err != nil {
		return Array{}, err
	}
	return t.with(Array{host, t.array.Exponent, t.array.Exponents}).along(labels, shape), nil
}

// Store writes t divided by 2^exponent to dst, a tensor on the back end with the given
// labels, or adds it to dst. It repeats t along the labels that it lacks.
func (e *Engine) Store(ctx context.Context, dst *tensor.Tensor, labels []int, t *Tensor, exponent int64, add bool) error {
	t, err := e.gathered(ctx, t, dst.DType(), exponent)
	if err != nil {
		return err
	}
	shape := layout(dst).Shape()
	src := t.array.Tensor
	if !slices.Equal(labels, t.labels) || !slices.Equal(shape, layout(src).Shape()) {
		src = t.along(labels, shape).Tensor
	}
	if !add {
		return e.elementwise(ctx, device.Cast, dst, src)
	}
	if src.DType() != dst.DType() || !slices.Equal(layout(src).Strides(), strided.ColMajor(shape)) {
		if src, err = e.Map(ctx, device.Cast, src, dst.DType()); err != nil {
			return err
		}
	}
	if lower.MemoryOf(e.backend) != nil {
		return e.elementwise(ctx, device.Add, dst, dst, src)
	}
	return addTo(dst, src)
}

// Zeros returns a tensor of zeros on the back end.
func (e *Engine) Zeros(ctx context.Context, dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
	dst, err := lower.Empty(e.backend, dtype, shape)
	if err != nil || dst.Len() == 0 {
		return dst, err
	}
	p := dotgeneral.Problem{Kept: []dotgeneral.Axis{{Size: dst.Len(), C: 1}}, Summed: []dotgeneral.Axis{{Size: 0}}}
	return dst, e.run(ctx, 's', p, func() (device.Kernel, error) { return e.backend.Sum(p.Kept, p.Summed, dtype, dtype) }, dst, dst)
}
