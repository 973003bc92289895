package scaled

import (
	"cmp"
	"context"
	"math"
	"runtime"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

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
	if sum.array, err = SpreadZeros(e.dtype, a.shape); err != nil {
		return nil, err
	}
	for _, t := range [...]*Tensor{a, b} {
		term, err := Fetch(t, a.labels, a.shape)
		if err == nil {
			err = sum.array.Add(All, term, true)
		}
		if err != nil {
			return nil, err
		}
	}
	sum.span = sum.array.Span()
	return sum, nil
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
