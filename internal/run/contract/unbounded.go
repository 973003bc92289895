package contract

import (
	"context"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/tensor"
)

// unbounded is the arithmetic of package scaled, for one walk.
type unbounded struct {
	*scaled.Engine
	ctx     context.Context
	failure error
}

func (u *unbounded) Contract(a, b *scaled.Tensor, labels []int) *scaled.Tensor {
	lacked := func(label int) bool {
		return !slices.Contains(a.Labels(), label) && (b == nil || !slices.Contains(b.Labels(), label))
	}
	if slices.ContainsFunc(labels, lacked) {
		labels = slices.DeleteFunc(slices.Clone(labels), lacked)
	}
	return u.do(func() (*scaled.Tensor, error) { return u.Engine.Contract(u.ctx, a, b, labels) })
}

func (u *unbounded) Add(a, b *scaled.Tensor, long bool) *scaled.Tensor {
	return u.do(func() (*scaled.Tensor, error) { return u.Engine.Add(u.ctx, a, b, long) })
}

func (u *unbounded) do(operation func() (*scaled.Tensor, error)) (t *scaled.Tensor) {
	if u.failure == nil {
		if t, u.failure = operation(); u.failure == nil {
			return t
		}
	}
	return nil
}

func (u *unbounded) Err() error { return u.failure }

// Position has the value of each sliced label, and unfixed for the others. Nil fixes none.
type Position []int

const unfixed = -1

// NewPosition returns the position that fixes no label.
func (b *Binding) NewPosition() Position { return slices.Repeat(Position{unfixed}, len(b.Sizes)) }

// Seek moves to slice n of the given labels, and returns the number of them up to the
// slowest that has changed.
func (at Position) Seek(labels []SlicedLabel, n int) (changed int) {
	for k, l := range labels {
		if at[l.Label] != n%l.Size {
			at[l.Label], changed = n%l.Size, k+1
		}
		n /= l.Size
	}
	return changed
}

func (at Position) fixes(label int) bool { return at != nil && at[label] != unfixed }

// Cut returns the view of t, whose axes have the given labels, with size 1 on those that are fixed.
func (at Position) Cut(t *tensor.Tensor, axes []int) *tensor.Tensor {
	for axis, label := range axes {
		if label != Unit && at.fixes(label) {
			t, _ = t.Slice(axis, at[label], at[label]+1, 1) // which is in range
		}
	}
	return t
}

// keepsWhole reports whether axes have distinct labels, none of which is fixed.
func (at Position) keepsWhole(axes []int) bool {
	for axis, label := range axes {
		if label == Unit || at.fixes(label) || slices.Contains(axes[:axis], label) {
			return false
		}
	}
	return true
}

// Part returns the view of t, whose axes have the given labels, at a position. It has one
// axis for each label that is not fixed.
func (at Position) Part(t *tensor.Tensor, axes []int) (_ *tensor.Tensor, labels []int) {
	if at.keepsWhole(axes) {
		return t, axes
	}
	var offset int
	labels, shape, strides := make([]int, 0, len(axes)), make([]int, 0, len(axes)), make([]int, 0, len(axes))
	for axis, label := range axes {
		stride := array(t).Strides()[axis]
		switch seen := slices.Index(labels, label); {
		case label == Unit:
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
	extent scaled.Extent
}

// measure looks only at the elements that count, each once.
func measure(t *tensor.Tensor, axes []int) (m measured, err error) {
	m = measured{tensor: t, axes: axes}
	used, _ := m.distinct()
	m.extent, err = scaled.ExtentOf(used)
	return m, err
}

// distinct returns the view with an axis for each label, which has size 1 if it repeats an element.
func (m measured) distinct() (*tensor.Tensor, []int) {
	t, labels := Position(nil).Part(m.tensor, m.axes)
	return scaled.Distinct(t), labels
}

// at returns the operand's part of a slice, or nil if there is no operand.
func (m measured) at(at Position) *scaled.Tensor {
	if m.tensor == nil {
		return nil
	}
	t, labels := at.Part(m.tensor, m.axes)
	return scaled.NewTensor(t, labels, m.extent)
}

// walker is what a loop needs for walks on tensors.
type walker struct {
	*walkOrder
	engine *scaled.Engine
}

func newWalker(l *loop, backend device.Backend) *walker {
	k := &walker{engine: scaled.NewEngine(backend, l.whole.Result.DType)}
	if !l.whole.Empty() {
		k.walkOrder = newWalkOrder(l)
	}
	return k
}

// walker returns that of the plan's slices, on all its threads.
func (p *Plan) walker() *walker {
	if p.walks.Load() == nil {
		l := p.loop
		if l == nil {
			l = p.asLoop()
		}
		p.walks.Store(newWalker(l, p.Backend))
	}
	return p.walks.Load()
}

// newWalk returns a walk for the wanted gradients. layers[0] has the operands, and each
// further layer a direction.
func (k *walker) newWalk(ctx context.Context, at Position, layers [][]measured, wanted []bool) (*walk[scaled.Tensor], *unbounded) {
	u := &unbounded{Engine: k.engine, ctx: ctx}
	w := &walk[scaled.Tensor]{walkOrder: k.walkOrder, Arithmetic: u, at: at}
	w.load = func(operand int) jet[scaled.Tensor] {
		return newJet(len(layers), func(layer int) *scaled.Tensor { return layers[layer][operand].at(at) })
	}
	w.want(wanted)
	return w, u
}

// redo is like compute, with unbounded exponents.
func (w *worker) redo(ctx context.Context, n int) error {
	changed := len(w.Labels) + 1
	if w.walk == nil {
		w.walk, w.unbounded = w.walker().newWalk(ctx, w.whole.NewPosition(), [][]measured{w.scaled.given}, OnlyResult(len(w.whole.Operands)))
		w.walk.at.Seek(w.Labels, n)
	} else {
		changed = w.walk.at.Seek(w.Labels, n)
	}
	w.unbounded.ctx = ctx
	t := w.walk.slice(changed)
	if err := w.unbounded.Err(); err != nil {
		w.walk = nil
		return err
	}
	dst, spec, exponent := &w.blocks[w.height], w.body.Result, t.Span().Top
	if dst.Exponent, w.latest = exponent-w.scaled.shift, t.Span(); w.latest.Empty() {
		dst.Exponent = scaled.None
	}
	return w.unbounded.Store(ctx, sibling(w.backing[w.height], spec.Shape, strided.ColMajor(spec.Shape)), w.body.Output, t, exponent, false)
}
