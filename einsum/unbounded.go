package einsum

import (
	"context"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/einsum/internal/block"
	"github.com/tfx/tfx/einsum/internal/wide"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// unbounded is the arithmetic of package wide, for one walk.
type unbounded struct {
	*wide.Engine
	ctx     context.Context
	failure error
}

func (u *unbounded) contract(a, b *wide.Tensor, labels []int) *wide.Tensor {
	lacked := func(label int) bool {
		return !slices.Contains(a.Labels(), label) && (b == nil || !slices.Contains(b.Labels(), label))
	}
	if slices.ContainsFunc(labels, lacked) {
		labels = slices.DeleteFunc(slices.Clone(labels), lacked)
	}
	return u.do(func() (*wide.Tensor, error) { return u.Contract(u.ctx, a, b, labels) })
}

func (u *unbounded) add(a, b *wide.Tensor, long bool) *wide.Tensor {
	return u.do(func() (*wide.Tensor, error) { return u.Add(u.ctx, a, b, long) })
}

func (u *unbounded) do(operation func() (*wide.Tensor, error)) (t *wide.Tensor) {
	if u.failure == nil {
		if t, u.failure = operation(); u.failure == nil {
			return t
		}
	}
	return nil
}

func (u *unbounded) err() error { return u.failure }

// position has the value of each sliced label, and unfixed for the others. Nil fixes none.
type position []int

const unfixed = -1

func (b *binding) newPosition() position { return slices.Repeat(position{unfixed}, len(b.sizes)) }

// seek moves to slice n of the given wheels, and returns the number of them up to the
// slowest that has turned.
func (at position) seek(wheels []slicedLabel, n int) (turned int) {
	for k, l := range wheels {
		if at[l.label] != n%l.size {
			at[l.label], turned = n%l.size, k+1
		}
		n /= l.size
	}
	return turned
}

func (at position) fixes(label int) bool { return at != nil && at[label] != unfixed }

// keepsWhole reports whether axes have distinct labels, none of which is fixed.
func (at position) keepsWhole(axes []int) bool {
	for axis, label := range axes {
		if label == unit || at.fixes(label) || slices.Contains(axes[:axis], label) {
			return false
		}
	}
	return true
}

// part returns the view of t, whose axes have the given labels, at a position. It has one
// axis for each label that is not fixed.
func (at position) part(t *tensor.Tensor, axes []int) (_ *tensor.Tensor, labels []int) {
	if at.keepsWhole(axes) {
		return t, axes
	}
	var offset int
	labels, shape, strides := make([]int, 0, len(axes)), make([]int, 0, len(axes)), make([]int, 0, len(axes))
	for axis, label := range axes {
		stride := array(t).Strides()[axis]
		switch seen := slices.Index(labels, label); {
		case label == unit:
		case at.fixes(label):
			offset += at[label] * stride
		case seen >= 0:
			strides[seen] += stride
		default:
			labels, shape, strides = append(labels, label), append(shape, array(t).Shape()[axis]), append(strides, stride)
		}
	}
	return (*tensor.Tensor)(array(t).At(offset*t.DType().Size(), array(t).DType(), shape, strides)), labels
}

// measured is a whole operand, with the labels of its axes and the extent of its elements.
type measured struct {
	tensor *tensor.Tensor
	axes   []int
	extent block.Extent
}

// measure looks only at the elements that count, each once.
func measure(t *tensor.Tensor, axes []int) (m measured, err error) {
	m = measured{tensor: t, axes: axes}
	used, _ := m.distinct()
	m.extent, err = block.ExtentOf(used)
	return m, err
}

// distinct returns the view with an axis for each label, which has size 1 if it repeats an element.
func (m measured) distinct() (*tensor.Tensor, []int) {
	t, labels := position(nil).part(m.tensor, m.axes)
	return wide.Distinct(t), labels
}

// at returns the operand's part of a slice, or nil if there is no operand.
func (m measured) at(at position) *wide.Tensor {
	if m.tensor == nil {
		return nil
	}
	t, labels := at.part(m.tensor, m.axes)
	return wide.New(t, labels, m.extent)
}

// axesOf returns the labels on an operand's axes, or past the last on the result's.
func (b *binding) axesOf(operand int) []int {
	if operand < len(b.operands) {
		return b.operands[operand]
	}
	return b.output
}

// walker is what a loop needs for walks on tensors.
type walker struct {
	*route
	engine *wide.Engine
}

func newWalker(l *loop, backend device.Backend) *walker {
	k := &walker{engine: wide.NewEngine(backend, l.whole.result.DType)}
	if !l.whole.empty() {
		k.route = newRoute(l)
	}
	return k
}

// walker returns that of the plan's slices, on all its threads.
func (p *Plan) walker() *walker {
	if p.walks.Load() == nil {
		l := p.loop
		if l == nil {
			l = p.schedule.loop()
		}
		p.walks.Store(newWalker(l, p.backend))
	}
	return p.walks.Load()
}

// newWalk returns a walk for the wanted gradients. layers[0] has the operands, and each
// further layer a direction.
func (k *walker) newWalk(ctx context.Context, at position, layers [][]measured, wanted []bool) (*walk[wide.Tensor], *unbounded) {
	u := &unbounded{Engine: k.engine, ctx: ctx}
	w := &walk[wide.Tensor]{route: k.route, arithmetic: u, at: at}
	w.load = func(operand int) jet[wide.Tensor] {
		return newJet(len(layers), func(layer int) *wide.Tensor { return layers[layer][operand].at(at) })
	}
	w.want(wanted)
	return w, u
}

// newJet returns the jet of an operand, from its value and then its derivative along each direction.
func newJet[T any](layers int, of func(layer int) *T) jet[T] {
	x := make(jet[T], 1<<(layers-1))
	for layer := range layers {
		x[1<<layer>>1] = of(layer)
	}
	return x
}

// redo is like compute, with unbounded exponents.
func (w *worker) redo(ctx context.Context, n int) error {
	turned := len(w.labels) + 1
	if w.walk == nil {
		w.walk, w.unbounded = w.walker().newWalk(ctx, w.whole.newPosition(), [][]measured{w.scaled.given}, onlyResult(len(w.whole.operands)))
		w.walk.at.seek(w.labels, n)
	} else {
		turned = w.walk.at.seek(w.labels, n)
	}
	w.unbounded.ctx = ctx
	t := w.walk.slice(turned)
	if err := w.unbounded.err(); err != nil {
		w.walk = nil
		return err
	}
	dst, spec, exponent := &w.blocks[w.height], w.body.result, t.Span().Top
	if dst.Exponent, w.latest = exponent-w.scaled.shift, t.Span(); w.latest.Empty() {
		dst.Exponent = block.None
	}
	return w.unbounded.Store(ctx, sibling(w.backing[w.height], spec.Shape, strided.ColMajor(spec.Shape)), w.body.output, t, exponent, false)
}
