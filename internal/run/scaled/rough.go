package scaled

import (
	"cmp"
	"context"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// A rough product uses the back end's matrix products on spread tensors. It gives each row,
// each column and each summed position an exponent, and drops the elements that are still
// far too small. That cannot have changed a large element of the result, and the rest are
// computed again term by term.
const (
	// ceiling and floor are the magnitudes between which the factors lie, so that neither
	// their products nor the sums of those leave the normal numbers.
	ceiling, floor = 480, -510
	// sure is the least magnitude of a sum that 2^40 dropped terms cannot have changed.
	sure = ceiling + floor + 40 + 54
	// termsPerElement is how many multiply-adds, term by term, take as long as preparing
	// or checking an element.
	termsPerElement = 3
)

func worthRoughing(p dotgeneral.Problem, a, b *Tensor) bool {
	size := count(p.Kept)
	lone := slices.ContainsFunc(p.Summed, func(x dotgeneral.Axis) bool { return x.A == 0 || x.B == 0 })
	return !lone && size*count(p.Summed) > termsPerElement*(size+float64(a.elements()+b.elements()))
}

// line is an exponent for each position of some of a contraction's loops.
type line struct {
	exponents []int64
	strides   []int // for each of all the loops
}

func newLine(axes []dotgeneral.Axis, has func(dotgeneral.Axis) bool) (l line, err error) {
	n := 1
	l.strides = make([]int, len(axes))
	for i, x := range axes {
		if has(x) {
			l.strides[i], n = n, n*x.Size
		}
	}
	t, err := lower.Empty(nil, tensor.Int64, []int{n})
	if err != nil {
		return l, err
	}
	l.exponents = elements[int64](t)
	for i := range l.exponents {
		l.exponents[i] = None
	}
	return l, nil
}

// over returns the loops through one tensor, whose stride is C, and two lines.
func over(axes []dotgeneral.Axis, stride func(dotgeneral.Axis) int, first, second line) (loops []dotgeneral.Axis) {
	for i, x := range axes {
		if stride(x) != 0 {
			loops = append(loops, dotgeneral.Axis{Size: x.Size, A: first.strides[i], B: second.strides[i], C: stride(x)})
		}
	}
	return loops
}

// raise makes each exponent of l the greatest of a tensor's along it, less those of another
// line. It is 0 where the tensor has only zeros.
func (l line) raise(axes []dotgeneral.Axis, stride func(dotgeneral.Axis) int, t *Tensor, less line) {
	exponents := elements[int64](t.array.Exponents)
	eachRun(1, over(axes, stride, l, less), func(base offset, table []offset) {
		tops, others, exponents := l.exponents[base.a:], less.exponents[base.b:], exponents[base.c:]
		for _, o := range table {
			tops[o.a] = max(tops[o.a], exponents[o.c]-others[o.b])
		}
	})
	for i, e := range l.exponents {
		if e < blank {
			l.exponents[i] = 0
		}
	}
}

// factor returns a tensor on the back end, less the exponents of two lines.
func factor[T mantissa](e *Engine, loops []dotgeneral.Axis, t *Tensor, first, second line) (*tensor.Tensor, error) {
	dst, err := lower.Empty(nil, t.dtype(), layout(t.array.Tensor).Shape())
	if err != nil {
		return nil, err
	}
	to, from := elements[T](dst), cellsOf[T](t.array)
	eachRun(e.threads, loops, func(base offset, table []offset) {
		for _, o := range table {
			i := base.c + o.c
			n := *from.exponent(i) - first.exponents[base.a+o.a] - second.exponents[base.b+o.b] + ceiling
			if n < floor {
				n = None // and what is not finite becomes NaN, which is never sure
			}
			to[i] = times(*from.mantissa(i), power(n))
		}
	})
	return device.Upload(e.backend, dst)
}

// roughProduct returns the contraction p in numbers that are not normal.
func roughProduct[T mantissa](ctx context.Context, e *Engine, p dotgeneral.Problem, shape []int, a, b *Tensor) (c Array, err error) {
	axes := slices.Concat(p.Kept, p.Summed)
	inA, inB, inC := func(x dotgeneral.Axis) int { return x.A }, func(x dotgeneral.Axis) int { return x.B }, func(x dotgeneral.Axis) int { return x.C }
	rows, errRows := newLine(axes, func(x dotgeneral.Axis) bool { return x.A != 0 && x.C != 0 })
	cols, errCols := newLine(axes, func(x dotgeneral.Axis) bool { return x.B != 0 && x.C != 0 })
	depth, errDepth := newLine(axes, func(x dotgeneral.Axis) bool { return x.A != 0 && x.B != 0 })
	if err := cmp.Or(errRows, errCols, errDepth); err != nil {
		return c, err
	}
	// The exponents of the depth move from a to b.
	rows.raise(axes, inA, a, line{[]int64{0}, make([]int, len(axes))})
	depth.raise(axes, inA, a, rows)
	x, err := factor[T](e, over(axes, inA, rows, depth), a, rows, depth)
	if err != nil {
		return c, err
	}
	for i := range depth.exponents {
		depth.exponents[i] *= -1
	}
	cols.raise(axes, inB, b, depth)
	y, err := factor[T](e, over(axes, inB, cols, depth), b, cols, depth)
	if err == nil {
		c.Tensor, err = e.dot(ctx, p, x.DType(), shape, x, y)
	}
	if err == nil {
		c.Tensor, err = device.Download(c.Tensor)
	}
	if err == nil {
		c.Exponents, err = lower.Empty(nil, tensor.Int64, shape)
	}
	if err != nil {
		return c, err
	}
	exponents := elements[int64](c.Exponents)
	eachRun(e.threads, over(axes, inC, rows, cols), func(base offset, table []offset) {
		for _, o := range table {
			exponents[base.c+o.c] = rows.exponents[base.a+o.a] + cols.exponents[base.b+o.b] - 2*ceiling
		}
	})
	return c, nil
}

// keepRough makes the sure elements in a run of a rough product normal, and widens found by
// them. It appends the others to left.
func keepRough[T mantissa](c cells[T], base offset, table, left []offset, found *Span) []offset {
	c, all := c.from(base.c), *found
	for _, o := range table {
		m, e := c.mantissa(o.c), c.exponent(o.c)
		if shift := int64(largerPart(*m)>>52) - 1022; sure < shift && shift <= 1022 {
			*m, *e = times(*m, power(-shift)), *e+shift
			all = all.with(*e)
		} else {
			left = append(left, o)
		}
	}
	*found = all
	return left
}
