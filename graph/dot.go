package graph

import (
	"slices"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// DotGeneral contracts v with w. The result has v's free axes, then w's, then the
// batch axes. Paired axes must have equal sizes: they do not broadcast.
func (v *Value) DotGeneral(w *Value, config dotgeneral.Config) *Value {
	shape, err := config.Shape(make([]int, v.Rank()), make([]int, w.Rank()))
	if err != nil {
		return Fail(dot{}.Name(), errorf(tensor.ErrIndex, "%w", err), v, w)
	}
	// The result's axes are labelled 0, 1, ..., and the summed ones follow.
	d := dot{conj: [2]bool{config.ConjA, config.ConjB}, out: ints.Range(len(shape))}
	free, firstBatch := 0, len(shape)-len(config.BatchA)
	for t, rank := range []int{v.Rank(), w.Rank()} {
		labels := slices.Repeat([]int{-1}, rank)
		for i, axis := range [][]int{config.BatchA, config.BatchB}[t] {
			labels[axis] = firstBatch + i
		}
		for i, axis := range [][]int{config.ContractA, config.ContractB}[t] {
			labels[axis] = len(shape) + i
		}
		for axis, label := range labels {
			if label < 0 {
				labels[axis], free = free, free+1
			}
		}
		d.in[t] = labels
	}
	return Apply(d, v, w)
}

// dotLabeled is DotGeneral with the axes named by integers, as in an einsum, and the
// result's in any order. Each label must be on two or three of v, w and the result,
// and on each only once.
func (v *Value) dotLabeled(w *Value, vLabels, wLabels, resultLabels []int) *Value {
	places := map[int]int{}
	for t, labels := range [][]int{vLabels, wLabels, resultLabels} {
		for _, label := range labels {
			if places[label]&(1<<t) != 0 {
				return Fail(dot{}.Name(), errorf(tensor.ErrIndex, "%v repeats a label", labels), v, w)
			}
			places[label] |= 1 << t
		}
	}
	for _, label := range slices.Concat(vLabels, wLabels, resultLabels) {
		if on := places[label]; on&(on-1) == 0 {
			return Fail(dot{}.Name(), errorf(tensor.ErrIndex, "label %d is on only one tensor", label), v, w)
		}
	}
	return Apply(newDot(slices.Clone(vLabels), slices.Clone(wLabels), slices.Clone(resultLabels)), v, w)
}

// newDot returns the op of dotLabeled. It keeps the labels, and does not check them.
func newDot(vLabels, wLabels, resultLabels []int) Op {
	return dot{in: [2][]int{vLabels, wLabels}, out: resultLabels}
}

// matrixProduct is the commonest dot, made once.
var matrixProduct = newDot([]int{0, 2}, []int{2, 1}, []int{0, 1})

// MatMul returns the matrix product, as NumPy's matmul does. The last two axes
// are the matrices, and any before them broadcast. A vector on the left is a row
// and on the right a column, and that axis is dropped from the result.
func (v *Value) MatMul(w *Value) *Value {
	if v.Rank() == 0 || w.Rank() == 0 {
		return Fail("matmul", errorf(tensor.ErrShape, "a scalar is not a matrix; use Mul"), v, w)
	}
	if v.Rank() == 2 && w.Rank() == 2 {
		return Apply(matrixProduct, v, w)
	}
	batch := max(v.Rank(), w.Rank(), 2) - 2
	row, col, sum := batch, batch+1, batch+2
	d := dot{in: [2][]int{{sum}, {sum}}, out: ints.Range(batch), stretches: batch > 0}
	if v.Rank() > 1 {
		d.in[0], d.out = append(ints.Range(batch)[batch+2-v.Rank():], row, sum), append(d.out, row)
	}
	if w.Rank() > 1 {
		d.in[1], d.out = append(ints.Range(batch)[batch+2-w.Rank():], sum, col), append(d.out, col)
	}
	return Apply(d, v, w)
}

// dot is a contraction in which a label pairs an axis with at most one axis of
// each other tensor. Its result may have its axes in any order, so that
// transpositions fold into it.
type dot struct {
	in        [2][]int
	out       []int
	conj      [2]bool
	stretches bool // whether a batch axis of size 1 broadcasts
}

func (dot) Name() string { return "dot_general" }

// Attrs gives a dotgeneral.Config, and the transposition of its result if there is one.
func (d dot) Attrs() []Attr {
	config, standard := matchLabels(d.in[0], d.in[1], d.out)
	config.ConjA, config.ConjB = d.conj[0], d.conj[1]
	attrs := []Attr{{"config", config}}
	if !slices.Equal(standard, d.out) {
		axes := make([]int, len(d.out))
		for i, label := range d.out {
			axes[i] = slices.Index(standard, label)
		}
		attrs = append(attrs, Attr{"transpose", axes})
	}
	if d.stretches {
		attrs = append(attrs, Attr{"broadcast", true})
	}
	return attrs
}

// AppendKey appends what Attrs tells, far faster: where each axis of the second input is on the
// first, and where each of the result's is on both.
func (d dot) AppendKey(key []byte) []byte {
	key = lower.AppendInts(key, len(d.in[0]), len(d.in[1]), len(d.out))
	for _, label := range d.in[1] {
		key = lower.AppendInts(key, 1+slices.Index(d.in[0], label))
	}
	for _, label := range d.out {
		key = lower.AppendInts(key, 1+slices.Index(d.in[0], label), 1+slices.Index(d.in[1], label))
	}
	var flags byte
	for i, set := range [...]bool{d.conj[0], d.conj[1], d.stretches} {
		if set {
			flags |= 1 << i
		}
	}
	return append(key, flags)
}

func (d dot) Infer(in []Meta) ([]Meta, error) {
	if len(in) != 2 || in[0].Rank() != len(d.in[0]) || in[1].Rank() != len(d.in[1]) {
		return nil, errorf(tensor.ErrShape, "it takes inputs of ranks %d and %d", len(d.in[0]), len(d.in[1]))
	}
	out := Meta{Extents: make([]Extent, len(d.out))}
	for axis, label := range d.in[0] {
		if to := slices.Index(d.out, label); to >= 0 {
			out.Extents[to] = in[0].Extents[axis]
		}
	}
	for axis, label := range d.in[1] {
		y, to := in[1].Extents[axis], slices.Index(d.out, label)
		if from := slices.Index(d.in[0], label); from >= 0 {
			x, join, role := in[0].Extents[from], Extent.Unify, "contracted"
			if to >= 0 {
				if role = "batch"; d.stretches {
					join = Extent.Broadcast
				}
			}
			both, ok := join(x, y)
			if !ok {
				return nil, errorf(tensor.ErrShape, "a %s axis has size %v on the left but %v on the right", role, x, y)
			}
			y = both
		}
		if to >= 0 {
			out.Extents[to] = y
		}
	}
	var err error
	out.DType, err = promote(in)
	return []Meta{out}, err
}

func (d dot) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	dst := b.New(out[0].DType, out[0].Shape)
	stride := func(t, label int) int {
		if axis := slices.Index(d.in[t], label); axis >= 0 && in[t].Shape[axis] != 1 {
			return in[t].Strides[axis]
		}
		return 0
	}
	axes := make([]dotgeneral.Axis, len(d.out)+len(d.in[0]))
	p := dotgeneral.Problem{Kept: axes[:0:len(d.out)], Summed: axes[len(d.out):][:0], ConjA: d.conj[0], ConjB: d.conj[1]}
	for axis, label := range d.out {
		p.Kept = append(p.Kept, dotgeneral.Axis{Size: dst.Shape[axis], A: stride(0, label), B: stride(1, label), C: dst.Strides[axis]})
	}
	for axis, label := range d.in[0] {
		if !slices.Contains(d.out, label) {
			p.Summed = append(p.Summed, dotgeneral.Axis{Size: in[0].Shape[axis], A: stride(0, label), B: stride(1, label)})
		}
	}
	b.Dot(p, dst, in[0], in[1])
	return []lower.Array{dst}
}

func (d dot) JVP(in, _, tangents []*Value) ([]*Value, error) {
	var sum *Value
	for i, t := range tangents {
		if t != nil {
			operands := [2]*Value(in)
			operands[i] = t
			sum = plus(sum, Apply(d, operands[:]...))
		}
	}
	return only(sum, 1)
}

// Transpose swaps the roles of the result and the linear operand.
func (d dot) Transpose(in, cotangents []*Value, linear []bool) ([]*Value, error) {
	if linear[0] && linear[1] {
		return nil, errNonlinear
	}
	i := slices.Index(linear, true)
	operands, all := [2]*Value(in), make([]*Value, 2)
	operands[i], d.in[i], d.out = cotangents[0], d.out, d.in[i]
	d.conj[1-i] = d.conj[0] == d.conj[1] && in[1-i].DType().IsComplex()
	all[i] = Apply(d, operands[:]...)
	return all, nil
}

func (d dot) Batch(in []*Value, batched []bool) ([]*Value, error) {
	var label int
	for used := slices.Concat(d.in[:]...); slices.Contains(used, label); {
		label++
	}
	for i := range d.in {
		if batched[i] {
			d.in[i] = append(slices.Clip(d.in[i]), label)
		}
	}
	d.out = append(slices.Clip(d.out), label)
	return ApplyAll(d, in...)
}

// AbsorbInput returns the op that is d after first applying before to input i.
func (d dot) AbsorbInput(i int, before Op) (Op, bool) {
	if t, ok := before.(transpose); ok {
		labels := make([]int, len(t.axes))
		for to, from := range t.axes {
			labels[from] = d.in[i][to]
		}
		d.in[i] = labels
		return d, true
	}
	d.conj[i] = !d.conj[i]
	return d, isConj(before)
}

// AbsorbOutput returns the op that is d followed by after.
func (d dot) AbsorbOutput(after Op) (Op, bool) {
	if t, ok := after.(transpose); ok {
		d.out = permuted(d.out, t.axes)
		return d, true
	}
	d.conj = [2]bool{!d.conj[0], !d.conj[1]}
	return d, isConj(after)
}

func isConj(op Op) bool {
	e, ok := op.(*elementwise)
	return ok && e == opConj
}
