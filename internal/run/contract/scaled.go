package contract

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/tensor"
)

// RunScaled is like Run, for a result of mantissa times 2^exponent.
func (p *Plan) RunScaled(ctx context.Context, operands ...*tensor.Tensor) (mantissa *tensor.Tensor, exponent int, err error) {
	result, _, err := p.RunSpanned(ctx, operands)
	return result.Tensor, int(result.Exponent), err
}

// RunSpanned is like RunScaled. It also returns the span of the slices' elements, from before they
// were given one exponent.
func (p *Plan) RunSpanned(ctx context.Context, operands []*tensor.Tensor) (result scaled.Array, _ scaled.Span, err error) {
	if err := cmp.Or(p.check(operands), p.CheckScalable()); err != nil {
		return result, scaled.NoSpan, err
	}
	if p.Empty() {
		result.Tensor, _, err = p.run(ctx, operands, newTensor, nil)
		return result, scaled.NoSpan, err
	}
	in, err := p.balance(ctx, operands)
	if err != nil {
		return result, scaled.NoSpan, err
	}
	mantissa, shift, err := p.run(ctx, in.tensors, scaledTensor, in)
	if err != nil || shift == scaled.None {
		return scaled.Array{Tensor: mantissa}, scaled.NoSpan, err
	}
	return scaled.Array{Tensor: mantissa, Exponent: in.shift + shift}, in.span, nil
}

// balanced is the operands of a scaled contraction.
type balanced struct {
	given []measured
	// tensors are those, brought into range, and shift the exponent that was taken out of them all.
	tensors []*tensor.Tensor
	scales  []scaled.Scale
	shift   int64
	// span is that of the slices, once a whole run has ended.
	span scaled.Span
}

// measureAll measures the operands, and after them any tensor like the result. It skips nil.
func (b *Binding) measureAll(ctx context.Context, tensors []*tensor.Tensor) (_ []measured, err error) {
	all := make([]measured, len(tensors))
	for i, t := range tensors {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if t == nil {
			continue
		}
		if all[i], err = measure(ctx, t, b.AxesOf(i)); err != nil {
			return nil, fmt.Errorf("einsum: measuring operand %d: %w", i, err)
		}
	}
	return all, nil
}

func (b *Binding) balance(ctx context.Context, operands []*tensor.Tensor) (_ *balanced, err error) {
	in := &balanced{tensors: slices.Clone(operands), scales: make([]scaled.Scale, len(operands))}
	if in.given, err = b.measureAll(ctx, operands); err != nil {
		return nil, err
	}
	for i, x := range in.given {
		dtype, scale := x.tensor.DType(), scaled.Scale{Extent: x.extent}
		// Any narrower dtype is well within the range of the result's.
		if m := x.extent.Span(0).Top; dtype.Real() == b.Result.DType.Real() && m != scaled.None && !scaled.InRange(m, dtype) {
			if in.tensors[i], err = x.rescaled(-m); err != nil {
				return nil, fmt.Errorf("einsum: rescaling operand %d: %w", i, err)
			}
			scale, in.shift = scale.Shifted(m, dtype), in.shift+m
			scale.Exponent = 0
		}
		in.scales[i] = scale
	}
	return in, ctx.Err()
}

// CheckScalable fails unless the result is real or complex, and in no semiring.
func (p *Plan) CheckScalable() error {
	if err := p.CheckOrdinary("scaled result"); err != nil {
		return err
	}
	if dtype := p.Result.DType; !dtype.Real().IsFloat() {
		return fmt.Errorf("%w: a result of dtype %v has no exponent; convert an operand to a floating-point dtype", ErrOperand, dtype)
	}
	return nil
}

// rescaled returns the operand times 2^n. It copies only the elements that count, each once.
func (m measured) rescaled(n int64) (*tensor.Tensor, error) {
	used, labels := m.distinct()
	clone, err := lower.Clone(used)
	if err == nil {
		err = scaled.Ldexp(clone, n)
	}
	if err != nil {
		return nil, err
	}
	strides := make([]int, len(m.axes))
	for i, label := range labels {
		if clone.Dim(i) > 1 {
			strides[slices.Index(m.axes, label)] = array(clone).Strides()[i]
		}
	}
	return scaled.Reshaped(clone, array(m.tensor).Shape(), strides), nil
}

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

// measured is a whole operand, with the labels of its axes and the extent of its elements.
type measured struct {
	tensor *tensor.Tensor
	axes   []int
	extent scaled.Extent
}

// measure looks only at the elements that count, each once.
func measure(ctx context.Context, t *tensor.Tensor, axes []int) (m measured, err error) {
	m = measured{tensor: t, axes: axes}
	used, _ := m.distinct()
	m.extent, err = scaled.ExtentInParts(ctx, used)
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
		p.walks.Store(newWalker(p.anyLoop(), p.Backend))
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
	return w.unbounded.Store(ctx, scaled.Reshaped(w.backing[w.height], spec.Shape, strided.ColMajor(spec.Shape)), w.body.Output, t, exponent, false)
}
