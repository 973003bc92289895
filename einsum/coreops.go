package einsum

import (
	"cmp"
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// noExponent is the exponent of zero, below any other.
const noExponent = math.MinInt32

// floating is a term times 2^exponent, with elements near 1 at most.
type floating struct {
	term
	// exponent is a scalar, or has the term's shape.
	exponent *graph.Value
	// doubt is a bool scalar: whether some element so far was too small for a shared exponent.
	doubt *graph.Value
}

// coreOps is the arithmetic of a walk that is exported, and so has only the core ops.
type coreOps struct {
	algebra
	spread bool // whether each element has its own exponent
}

func (*coreOps) Err() error { return nil }

// finiteSize returns the larger absolute part of each element, with 0 for one that is not finite.
func finiteSize(v *graph.Value) *graph.Value {
	size := func(part *graph.Value) *graph.Value {
		part = part.Abs()
		return part.Less(graph.Scalar(math.Inf(1))).Select(part, graph.Scalar(0))
	}
	if !v.DType().IsComplex() {
		return size(v)
	}
	return size(v.Real()).Maximum(size(v.Imag()))
}

// powerOfTwo returns 2^n in the precision of a dtype, or the nearest power that is a normal
// number, and its exponent. A factor of 0 or infinity would make NaNs.
func powerOfTwo(n *graph.Value, dtype tensor.DType) (power, exponent *graph.Value) {
	reach := int(1 - scaled.FormatOf(dtype).Lowest)
	n = n.Clamp(graph.Scalar(-reach), graph.Scalar(reach))
	return graph.Scalar(2.0).Pow(n).Cast(dtype.Real()), n
}

// ldexp multiplies by 2^n in two parts, which take a number near 1 past any range.
func ldexp(v, n *graph.Value) *graph.Value {
	first, part := powerOfTwo(n, v.DType())
	rest, _ := powerOfTwo(n.Sub(part), v.DType())
	return v.Mul(first).Mul(rest)
}

// beside returns the value of a term that is to be added to larger ones, with their exponent.
func beside(value, exponent, top *graph.Value) *graph.Value {
	factor, _ := powerOfTwo(exponent.Sub(top), value.DType())
	return value.Mul(factor)
}

// normal rescales x.
func (c *coreOps) normal(x floating) *floating {
	size := finiteSize(x.value)
	top := size
	if !c.spread {
		top = size.Max()
	}
	usable := top.Greater(graph.Scalar(0))
	factor, n := powerOfTwo(usable.Select(top, graph.Scalar(1)).Log().Scale(-math.Log2E).Cast(tensor.Int64), top.DType())
	x.value, x.exponent = x.value.Mul(factor), usable.Select(x.exponent.Sub(n), graph.Scalar(noExponent))
	x.doubt = c.doubting(x.doubt, size.Mul(factor), size)
	return &x
}

// doubting adds to a doubt whether some size, where the one before was not 0, is so small that
// the product of two such could underflow.
func (c *coreOps) doubting(doubt, size, before *graph.Value) *graph.Value {
	if c.spread {
		return doubt
	}
	least := graph.Scalar(math.Sqrt(scaled.FormatOf(c.Result.DType).Tiny))
	return doubt.Add(size.Less(least).Mul(before.Greater(graph.Scalar(0))).Max())
}

// load returns nil for a term that has no value.
func (c *coreOps) load(x term) *floating {
	if x.value == nil {
		return nil
	}
	x.value = x.value.Cast(c.Result.DType)
	return c.normal(floating{x, graph.Scalar(0), graph.Scalar(false)})
}

func (c *coreOps) zeros(labels []int) *floating {
	x := &floating{term{opkit.Zeros(c.Result.DType, graph.Sizes(c.Shape(labels)...)), labels}, graph.Scalar(noExponent), graph.Scalar(false)}
	if c.spread {
		x.exponent = x.exponent.BroadcastInDim(c.Shape(labels), nil)
	}
	return x
}

// aligned returns x with an axis for each of labels, of size 1 for those that it lacks.
func (b algebra) aligned(x term, labels []int) *graph.Value {
	shape := slices.Repeat([]int{1}, len(labels))
	var own []int
	for i, label := range labels {
		if slices.Contains(x.labels, label) {
			own, shape[i] = append(own, label), b.Sizes[label]
		}
	}
	return x.transposed(own).Reshape(shape...)
}

// each returns x with f of its term and of any exponents of its elements, on the given labels.
func (c *coreOps) each(x *floating, labels []int, f func(term) *graph.Value) floating {
	y := floating{term{f(x.term), labels}, x.exponent, x.doubt}
	if c.spread {
		y.exponent = f(term{x.exponent, x.labels})
	}
	return y
}

// repeated returns x with the given labels, which include its own.
func (c *coreOps) repeated(x *floating, labels []int) floating {
	return c.each(x, labels, func(t term) *graph.Value {
		return c.aligned(t, labels).BroadcastInDim(c.Shape(labels), ints.Range(len(labels)))
	})
}

// Add returns a sum with the labels of a, which include those of b.
func (c *coreOps) Add(a, other *floating, _ bool) *floating {
	b := c.repeated(other, a.labels)
	top := a.exponent.Maximum(b.exponent)
	sum := beside(a.value, a.exponent, top).Add(beside(b.value, b.exponent, top))
	doubt := c.doubting(a.doubt.Add(b.doubt), finiteSize(sum), finiteSize(a.value).Add(finiteSize(b.value)))
	return c.normal(floating{term{sum, a.labels}, top, doubt})
}

// fewTerms is the most terms of a sum that are all held at once.
const fewTerms = 4

func (c *coreOps) Contract(a, b *floating, labels []int) *floating {
	if b == nil {
		b = c.load(term{value: graph.Scalar(1)})
	}
	all := contract.FirstOfEach(slices.Concat(a.labels, b.labels))
	labels = slices.DeleteFunc(slices.Clone(labels), func(label int) bool { return !slices.Contains(all, label) })
	if !c.spread {
		return c.normal(floating{term{c.dot(a.term, b.term, labels), labels}, a.exponent.Add(b.exponent), a.doubt.Add(b.doubt)})
	}
	summed := slices.DeleteFunc(all, func(label int) bool { return slices.Contains(labels, label) })
	var xs []*graph.Value
	for _, x := range []*floating{a, b} {
		stack := c.each(x, nil, func(t term) *graph.Value {
			v := c.aligned(t, slices.Concat(summed, labels))
			shape, _ := v.Shape()
			rest := shape[len(summed):]
			return v.BroadcastInDim(slices.Concat(c.Shape(summed), rest), ints.Range(len(shape))).Reshape(slices.Concat([]int{int(c.Elements(summed))}, rest)...)
		})
		xs = append(xs, stack.value, stack.exponent)
	}
	product := func(x []*graph.Value) floating {
		return floating{term{x[0].Mul(x[2]), labels}, x[1].Add(x[3]), a.doubt}
	}
	if c.Elements(summed) > fewTerms {
		return c.scan(0, []*floating{c.zeros(labels)}, []bool{false}, xs, func(x []*graph.Value) []*floating {
			return []*floating{c.normal(product(x))}
		})[0]
	}
	x := product(xs)
	top := x.exponent.MaxAxes(0)
	x.value, x.exponent = beside(x.value, x.exponent, top).SumAxes(0), top
	return c.normal(x)
}

// scan adds what step gives for each position of xs to zeros, or stacks it along a label.
func (c *coreOps) scan(label int, zeros []*floating, stacked []bool, xs []*graph.Value, step func(x []*graph.Value) []*floating) []*floating {
	var init []*graph.Value
	for i, x := range zeros {
		if !stacked[i] {
			init = append(init, x.value, x.exponent, x.doubt)
		}
	}
	sums, stacks, err := control.Scan(func(sums, x []*graph.Value) (next, ys []*graph.Value) {
		found := step(x)
		for i, zero := range zeros {
			y := c.repeated(cmp.Or(found[i], zero), zero.labels)
			if stacked[i] {
				ys = append(ys, y.value, y.exponent, y.doubt)
				continue
			}
			sum := c.Add(&floating{term{sums[0], zero.labels}, sums[1], sums[2]}, &y, true)
			next, sums = append(next, sum.value, sum.exponent, sum.doubt), sums[3:]
		}
		return next, ys
	}, init, xs)
	results := make([]*floating, len(zeros))
	for i, zero := range zeros {
		switch {
		case err != nil:
			failed := firstOf(nil, err)
			results[i] = &floating{term{failed, zero.labels}, failed, failed}
		case stacked[i]:
			results[i], stacks = c.joined(floating{term{stacks[0], append([]int{label}, zero.labels...)}, stacks[1], stacks[2].Max()}), stacks[3:]
		default:
			results[i], sums = &floating{term{sums[0], zero.labels}, sums[1], sums[2]}, sums[3:]
		}
	}
	return results
}

// joined gives a stack one exponent in place of one for each layer, unless it is spread.
func (c *coreOps) joined(x floating) *floating {
	if c.spread {
		return &x
	}
	top := x.exponent.Max()
	value := beside(x.value, c.aligned(term{x.exponent, x.labels[:1]}, x.labels), top)
	return &floating{term{value, x.labels}, top, c.doubting(x.doubt, finiteSize(value), finiteSize(x.value))}
}
