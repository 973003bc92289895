package scaled

import (
	"context"
	"sync"
	"unsafe"
)

// contractSpread computes c with an exponent for each element.
func (e *Engine) contractSpread(ctx context.Context, c, a, b *Tensor) (err error) {
	b, err = e.spreadOut(b)
	if err == nil {
		a, err = e.spreadOut(a)
	}
	if err != nil {
		return err
	}
	if e.dtype.IsComplex() {
		return multiply[complex128](ctx, e, c, a, b)
	}
	return multiply[float64](ctx, e, c, a, b)
}

// product is a contraction of spread tensors.
type product[T mantissa] struct {
	ctx          context.Context
	a, b, c      cells[T]
	kept, summed *nest
	// rough is whether c holds a rough product, most of whose elements can be kept.
	rough bool

	lock sync.Mutex
	span Span // of the elements so far
}

func multiply[T mantissa](ctx context.Context, e *Engine, c, a, b *Tensor) (err error) {
	p, _ := newProblem(a, b, c.labels)
	terms := count(p.Kept) * count(p.Summed)
	m := &product[T]{ctx: ctx, a: cellsOf[T](a.array), b: cellsOf[T](b.array), span: NoSpan}
	if m.rough = worthRoughing(p, a, b); m.rough {
		c.array, err = roughProduct[T](ctx, e, p, c.shape, a, b)
	} else {
		c.array, err = newSpread(e.dtype, c.shape)
	}
	if err != nil {
		return err
	}
	p = p.Fuse()
	m.c, m.kept, m.summed = cellsOf[T](c.array), newNest(p.Kept), newNest(p.Summed)
	m.kept.share(e.threads, terms, m.fill)
	c.span = m.span
	return ctx.Err()
}

// fill sets the elements of a range of runs.
func (p *product[T]) fill(from, to int) {
	found := NoSpan
	var left []offset
	for i := from; i < to && p.ctx.Err() == nil; i++ {
		base, table := p.kept.run(i)
		if p.rough {
			left = keepRough(p.c, base, table, left[:0], &found)
			table = left
		}
		if len(table) > 0 {
			found = found.Union(p.compute(base, table))
		}
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	p.span = p.span.Union(found)
}

// compute sets a run of elements. It finds the largest term of each, and adds all of them
// relative to that.
func (p *product[T]) compute(base offset, table []offset) Span {
	var topsRoom [maxRun]int64
	var sumsRoom [maxRun]T
	tops, sums := topsRoom[:len(table)], sumsRoom[:len(table)]
	for i := range tops {
		tops[i] = 2 * None
	}
	p.eachTerm(base, func(a, b cells[T]) { raiseTops(tops, table, a, b) })
	p.eachTerm(base, func(a, b cells[T]) { addTerms(sums, tops, table, a, b) })
	found, c := NoSpan, p.c.from(base.c)
	for i, o := range table {
		m, e := sums[i], tops[i]
		// A sum that is far from 1 has cancelled, so that the terms that were too small for
		// it may count after all, or it is not finite.
		if shift := int64(largerPart(m)>>52) - 1022; -900 < shift && shift < 900 {
			m, e = times(m, power(-shift)), e+shift
		} else if e < blank && m == 0 {
			e = None
		} else {
			m, e = p.inSequence(offset{a: base.a + o.a, b: base.b + o.b})
		}
		*c.mantissa(o.c), *c.exponent(o.c), found = m, e, found.with(e)
	}
	return found
}

// from returns the same memory, counted from another number.
func (c cells[T]) from(i int) cells[T] {
	return cells[T]{mantissas: unsafe.Pointer(c.mantissa(i)), exponents: unsafe.Pointer(c.exponent(i))}
}

// eachTerm visits the factors of each term of the element at base, until the context ends.
func (p *product[T]) eachTerm(base offset, visit func(a, b cells[T])) {
	for i := 0; i < p.summed.runs && (i == 0 || p.ctx.Err() == nil); i++ {
		start, table := p.summed.run(i)
		for _, o := range table {
			visit(p.a.from(base.a+start.a+o.a), p.b.from(base.b+start.b+o.b))
		}
	}
}

func raiseTops[T mantissa](tops []int64, table []offset, a, b cells[T]) {
	tops = tops[:len(table)]
	for i, o := range table {
		tops[i] = max(tops[i], *a.exponent(o.a)+*b.exponent(o.b))
	}
}

func addTerms[T mantissa](sums []T, tops []int64, table []offset, a, b cells[T]) {
	sums, tops = sums[:len(table)], tops[:len(table)]
	for i, o := range table {
		sums[i] += times(*a.mantissa(o.a)**b.mantissa(o.b), power(*a.exponent(o.a)+*b.exponent(o.b)-tops[i]))
	}
}

// inSequence adds the terms of one element one by one, as floating-point arithmetic would.
func (p *product[T]) inSequence(at offset) (sum T, exponent int64) {
	exponent = None
	p.eachTerm(at, func(a, b cells[T]) {
		m, e := normal(*a.mantissa(0)**b.mantissa(0), *a.exponent(0)+*b.exponent(0))
		sum, exponent = plus(sum, exponent, m, e)
	})
	return sum, exponent
}
