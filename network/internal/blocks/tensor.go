package blocks

import (
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/network/internal/abelian"
)

// Tensor is the elements of a symmetric tensor, with their structure. If the value has
// failed, the structure may be nil, and no method may be called.
type Tensor struct {
	*Structure
	Value value
}

func failed(op string, err error, inputs ...value) Tensor {
	return Tensor{Value: graph.Fail(op, err, inputs...)}
}

// regrouping returns the structure whose leg k is leg axes[k] of s, and the copy to it, which
// twists the given legs of s too. The copy is nil if it would change nothing.
func (s *Structure) regrouping(axes []int, split int, twisted []int) (*Structure, *copying, error) {
	if !s.Group.IsGraded() {
		twisted = nil
	}
	if split == s.Split && slices.IsSorted(axes) && twisted == nil {
		return s, nil, nil
	}
	to, err := New(s.Group, lists.At(s.Legs, axes), split, s.Total)
	op := &copying{s: to, other: regrouped{Structure: s, axes: axes}}
	if s.Group.IsGraded() {
		op.signs.places = lists.Map(axes, s.place)
		op.signs.twisted = lists.Map(twisted, func(leg int) int { return slices.Index(axes, leg) })
	}
	return to, op, err
}

// Regroup returns the same tensor with the given legs in order, of which split are the rows.
// The odd sectors of the twisted legs change sign.
func (t Tensor) Regroup(axes []int, split int, twisted ...int) Tensor {
	to, op, err := t.regrouping(axes, split, twisted)
	switch {
	case err != nil:
		return failed("regroup", err, t.Value)
	case op == nil:
		return t
	}
	return Tensor{to, graph.Apply(*op, t.Value)}
}

// Conj returns the adjoint: the legs are flipped, and with fermions their order is reversed.
func (t Tensor) Conj() Tensor {
	s, err := New(t.Group, abelian.Flipped(t.Legs), t.Split, t.Group.Neg(t.Total))
	if err != nil {
		return failed("conj", err, t.Value)
	}
	v := t.Value
	if v.DType().IsComplex() {
		v = v.Conj()
	}
	if axes := ints.Range(len(s.Legs)); s.Group.IsGraded() {
		reversed := lists.Map(axes, func(leg int) int { return -s.place(leg) })
		v = graph.Apply(copying{s: s, other: regrouped{Structure: s, axes: axes}, signs: signs{places: reversed}}, v)
	}
	return Tensor{s, v}
}

// Embed returns the tensor with larger legs, in which the sectors of each come after so many others.
func (t Tensor) Embed(legs []abelian.Leg, shifts []int) Tensor {
	s, err := New(t.Group, legs, t.Split, t.Total)
	if err != nil {
		return failed("embed", err, t.Value)
	}
	return Tensor{s, graph.Apply(copying{s: t.Structure, other: regrouped{s, ints.Range(len(legs)), shifts}, scatter: true}, t.Value)}
}

// DenseShape returns the size of each leg.
func (s *Structure) DenseShape() []int { return lists.Map(s.Legs, abelian.Leg.Dim) }

// inOrder returns the copy to or from an arrangement whose signs refer to the legs in order.
func (s *Structure) inOrder(other arrangement, scatter bool) copying {
	return copying{s, other, signs{places: ints.Range(len(s.Legs))}, scatter}
}

// Dense returns all the elements, zeros included.
func (t Tensor) Dense() value {
	shape := t.DenseShape()
	n, err := strided.Count(shape, t.Value.DType().Size())
	if err != nil {
		return graph.Fail("dense", hostmem.Check(hostmem.Bytes(shape, t.Value.DType().Size())), t.Value)
	}
	return graph.Apply(t.inOrder(dense{n}, true), t.Value).Reshape(shape...)
}

// Gather returns the allowed elements of a value that has the dense shape.
func (s *Structure) Gather(v value) Tensor {
	n, err := strided.Count(s.DenseShape(), 1)
	if err != nil {
		return failed("symmetric", err, v)
	}
	return Tensor{s, graph.Apply(s.inOrder(dense{n}, false), v.Reshape(n))}
}

// List returns the blocks of [Structure.Listed] in turn, each column-major, as Dense has them.
func (t Tensor) List() value { return graph.Apply(t.inOrder(listed{t.Len}, true), t.Value) }

// FromList undoes [Tensor.List].
func (s *Structure) FromList(v value) Tensor {
	return Tensor{s, graph.Apply(s.inOrder(listed{s.Len}, false), v)}
}

// Diagonal returns the matrix from a space to itself that has the given diagonal.
func Diagonal(space *abelian.Space, v value) Tensor {
	s, err := New(space.Group(), []abelian.Leg{{Space: space}, {Space: space, In: true}}, 1, abelian.Charge{})
	if err != nil {
		return failed("diagonal", err, v)
	}
	// The positions of a charge may lie in several sectors.
	parts := make([][]value, len(s.matrices))
	for k, sector := range space.Sectors() {
		if row, _ := s.sides[0].Find(sector.Charge); sector.Dim > 0 {
			m := s.matrixOf[0][row]
			parts[m] = append(parts[m], v.Slice(0, space.Start(k), space.Start(k+1), 1))
		}
	}
	return Tensor{s, concatenate(v, lists.Map(parts, func(p []value) value { return graph.Concatenate(0, p...).EmbedDiag(0, 1) }))}
}
