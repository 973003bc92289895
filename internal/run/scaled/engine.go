package scaled

import (
	"cmp"
	"context"
	"math"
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
	a, err := e.addSpread(layout(t.array.Tensor).Shape(), t)
	return t.with(a), err
}

// Fetch returns t on the host with the given axes. It is repeated along those that it lacks.
func Fetch(t *Tensor, labels, shape []int) (Array, error) {
	host, err := device.Download(t.array.Tensor)
	if err != nil {
		return Array{}, err
	}
	return t.with(Array{Tensor: host, Exponent: t.array.Exponent, Exponents: t.array.Exponents}).along(labels, shape), nil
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
	return addTo(dotgeneral.Ordinary, dst, src)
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

// one is the missing factor of a sum.
var one = &Tensor{array: Array{Tensor: tensor.Scalar(true)}, span: Span{Top: 1, Bottom: 1}}

// dtypes returns those in which a and b can be combined, the cheapest first.
func (e *Engine) dtypes(a, b *Tensor) [2]tensor.DType {
	dtype := e.dtype
	for _, t := range [...]*Tensor{a, b} {
		if t.dtype().Real() == tensor.Float64 {
			dtype = double(dtype)
		}
	}
	return [...]tensor.DType{dtype, double(dtype)}
}

// Contract returns the product of a and b, summed over all but the given labels. If b is nil,
// it sums a.
func (e *Engine) Contract(ctx context.Context, a, b *Tensor, labels []int) (*Tensor, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if b == nil {
		b = one
	} else if b.elements() > a.elements() {
		a, b = b, a
	}
	p, shape := newProblem(a, b, labels)
	c := &Tensor{labels: labels, shape: shape}
	// This spans every product and partial sum, unless terms cancel.
	terms := NoSpan
	if !a.span.Empty() && !b.span.Empty() {
		_, carries := math.Frexp(2 * count(p.Summed))
		terms = Span{Top: a.span.Top + b.span.Top + int64(carries), Bottom: a.span.Bottom + b.span.Bottom - 1}
	}
	for _, dtype := range e.dtypes(a, b) {
		// Rescaling copies a tensor, so it is tried on neither, on the smaller, and on both.
		own, middle := a.array.Exponent, a.span.middle()
		for _, exponents := range [...][2]int64{{own, b.array.Exponent}, {own, terms.middle() - own}, {middle, terms.middle() - middle}} {
			if b == one {
				exponents[1] = 0
			}
			c.array.Exponent = exponents[0] + exponents[1]
			if a.span.fits(dtype, exponents[0]) && b.span.fits(dtype, exponents[1]) && terms.fits(dtype, c.array.Exponent) {
				return c, e.contractGathered(ctx, p, c, a, b, dtype, exponents)
			}
		}
	}
	return c, e.contractSpread(ctx, c, a, b)
}

// contractGathered computes c with the back end's kernels, from a and b with the given exponents.
func (e *Engine) contractGathered(ctx context.Context, p dotgeneral.Problem, c, a, b *Tensor, dtype tensor.DType, exponents [2]int64) error {
	x, errX := e.gathered(ctx, a, dtype, exponents[0])
	y, errY := e.gathered(ctx, b, dtype, exponents[1])
	err := cmp.Or(errX, errY)
	if err != nil {
		return err
	}
	if x != a || y != b {
		p, _ = newProblem(x, y, c.labels) // a copy has other strides
	}
	factor := y.array.Tensor
	if b == one {
		factor = nil
	}
	if c.array.Tensor, err = e.dot(ctx, p, dtype, c.shape, x.array.Tensor, factor); err != nil {
		return err
	}
	return e.measure(c)
}

// Add returns the sum of tensors that have the same labels. If it is one of a long
// sequence, it is in double precision.
func (e *Engine) Add(ctx context.Context, a, b *Tensor, long bool) (sum *Tensor, err error) {
	sum = &Tensor{labels: a.labels, shape: a.shape}
	terms, dtypes := a.span.Union(b.span), e.dtypes(a, b)
	if terms.Top++; long {
		dtypes[0] = dtypes[1]
	}
	for _, dtype := range dtypes {
		for _, sum.array.Exponent = range [...]int64{a.array.Exponent, terms.middle()} {
			if terms.fits(dtype, sum.array.Exponent) {
				return sum, e.addGathered(ctx, sum, a, b, dtype)
			}
		}
	}
	if sum.array, err = e.addSpread(a.shape, a, b); err == nil {
		sum.span = sum.array.Span()
	}
	return sum, err
}

// addSpread returns the sum of terms, on the labels of the first, with an exponent for each element.
func (e *Engine) addSpread(shape []int, terms ...*Tensor) (Array, error) {
	sum, err := SpreadZeros(e.dtype, shape)
	for i := 0; i < len(terms) && err == nil; i++ {
		var term Array
		if term, err = Fetch(terms[i], terms[0].labels, shape); err == nil {
			err = sum.Add(All, term, true)
		}
	}
	return sum, err
}

func (e *Engine) addGathered(ctx context.Context, sum, a, b *Tensor, dtype tensor.DType) (err error) {
	var terms [2]*tensor.Tensor
	for i, t := range [...]*Tensor{a, b} {
		if t, err = e.gathered(ctx, t, dtype, sum.array.Exponent); err != nil {
			return err
		}
		if terms[i] = t.along(sum.labels, sum.shape).Tensor; t.dtype() != dtype {
			if terms[i], err = e.Map(ctx, device.Cast, terms[i], dtype); err != nil {
				return err
			}
		}
	}
	if sum.array.Tensor, err = lower.Empty(e.backend, dtype, sum.shape); err != nil {
		return err
	}
	if err := e.elementwise(ctx, device.Add, sum.array.Tensor, terms[0], terms[1]); err != nil {
		return err
	}
	return e.measure(sum)
}

// measure finds the span of a result of the back end's.
func (e *Engine) measure(t *Tensor) error {
	defer runtime.KeepAlive(t)
	b := Block{Data: layout(t.array.Tensor).Address(), Len: t.elements(), DType: t.dtype(), Memory: lower.MemoryOf(e.backend)}
	extent, err := b.Extent(e.threads)
	t.setExtent(extent)
	return err
}
