package network

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/network/internal/blocks"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

// The constructors in this file give a symmetric tensor if the indices have sectors, and a dense
// one if they have none. So an algorithm that uses them serves both.

func inexact(op string, v *graph.Value) *graph.Value {
	if !opkit.IsInexact(v.DType()) {
		return graph.Fail(op, fmt.Errorf("%w: a symmetric tensor must be floating-point or complex, not %v", tensor.ErrDType, v.DType()), v)
	}
	return v
}

// generate returns the eager tensor that stores what fill makes.
func generate(op string, total symmetry.Charge, legs []Leg, fill func(shape ...int) (*tensor.Tensor, error)) *Tensor {
	indices := indicesOf(legs)
	if !slices.ContainsFunc(legs, hasSectors) {
		if err := checkNeutral(total); err != nil {
			return fail(op, err)
		}
		data, err := fill(dims(indices)...)
		return filled(op, indices, data, err)
	}
	s, err := structureOf(legs, (len(legs)+1)/2, total)
	if err != nil {
		return fail(op, err)
	}
	data, err := fill(s.Len)
	if err != nil {
		return fail(op, err)
	}
	return ofBlocks(blocks.Tensor{Structure: s, Value: inexact(op, graph.Eager(nil, data))}, indices)
}

func checkNeutral(total symmetry.Charge) error {
	if slices.ContainsFunc(total, func(x int) bool { return x != 0 }) {
		return fmt.Errorf("%w: the total charge is %v, but no index has sectors", ErrSymmetry, total)
	}
	return nil
}

// Zeros returns the eager tensor of zeros that has the given total charge and legs. It is
// dense if the indices have no sectors.
func Zeros(dtype tensor.DType, total symmetry.Charge, legs ...Leg) *Tensor {
	return generate("zeros", total, legs, func(shape ...int) (*tensor.Tensor, error) { return tensor.Zeros(dtype, shape...) })
}

// RandomSymmetric is like [Zeros], and its blocks have the elements of tensor.Random.
func RandomSymmetric(dtype tensor.DType, seed uint64, total symmetry.Charge, legs ...Leg) *Tensor {
	return generate("random", total, legs, func(shape ...int) (*tensor.Tensor, error) { return tensor.Random(dtype, seed, shape...) })
}

// Identity returns the eager identity matrix with the legs out.Out() and in.In(), which must have
// the same sectors. It is dense if they have none.
func Identity(dtype tensor.DType, out, in Index) *Tensor {
	if out.space == nil && in.space == nil {
		return Delta(dtype, out, in)
	}
	return diagonal("identity", graph.Scalar(1).Cast(dtype).BroadcastInDim([]int{out.dim}, nil), out, in)
}

func diagonal(op string, elements *graph.Value, out, in Index) *Tensor {
	err := checkIndices([]Index{out, in})
	if err == nil && out.space != in.space {
		err = errSectors(out, in)
	}
	if elements = inexact(op, elements); err != nil || elements.Err() != nil {
		return fail(op, err, elements)
	}
	return ofBlocks(blocks.Diagonal(out.space, elements), []Index{out, in})
}

func errSectors(i, j Index) error {
	return fmt.Errorf("%w: %v has %v, but %v has %v", ErrSymmetry, i, i.Space(), j, j.Space())
}

// Basis returns the eager vector that is 1 at one position of a leg. It has the charge of that
// position, or is dense if the index has no sectors.
func Basis(dtype tensor.DType, leg Leg, position int) *Tensor {
	const op = "basis"
	i := leg.Index
	if position < 0 || position >= i.dim {
		return fail(op, fmt.Errorf("%w: the index %v has no position %d", tensor.ErrIndex, i, position))
	}
	vector := New(graph.Scalar(1).Cast(dtype).Reshape(1).Pad(0, position, i.dim-1-position), i)
	if i.space == nil {
		return vector
	}
	return vector.gather(op, []Leg{leg}, chargeAt([]Leg{leg}, []int{position}))
}

// chargeAt returns the total charge that allows an element.
func chargeAt(legs []Leg, position []int) symmetry.Charge {
	group := legs[0].Index.space.Group()
	total, _ := group.Charge(nil)
	for k, l := range legs {
		q := l.Index.space.Sectors()[l.Index.space.SectorOf(position[k])].Charge
		if l.In {
			q = group.Neg(q)
		}
		total = group.Add(total, q)
	}
	return group.Numbers(total)
}

// Dense returns t as a dense tensor with the same indices. The signs of fermions are those for
// the order of [Tensor.Indices], so call [Tensor.Permute] first to choose one. The result no
// longer anticommutes.
func (t *Tensor) Dense() *Tensor {
	if !t.IsSymmetric() {
		return t.orFailed()
	}
	return named("dense", t.blocks().Dense(), t.indices)
}

// Symmetric undoes [Tensor.Dense]. It gives a direction to each index, and the signs of fermions
// are those for that order. It fails if an element that the total charge forbids is larger than
// a rounding error. If the indices have no sectors, the result is dense.
func (t *Tensor) Symmetric(total symmetry.Charge, legs ...Leg) *Tensor {
	const op = "symmetric"
	if t.IsSymmetric() {
		return fail(op, fmt.Errorf("%w: the tensor is symmetric already", ErrSymmetry), t.value)
	}
	t = t.orFailed().arranged(op, indicesOf(legs), 0)
	if !slices.ContainsFunc(legs, hasSectors) || t.Err() != nil {
		if err := checkNeutral(total); err != nil {
			return fail(op, err, t.value)
		}
		return t
	}
	allowed := t.gather(op, legs, total)
	if allowed.Err() != nil {
		return allowed
	}
	check := conserves{legs, allowed.Charge()}
	return allowed.with(graph.Apply(check, allowed.value, t.value.StopGradient().Abs(), allowed.Map(ones).Dense().value))
}

func ones(v *graph.Value) *graph.Value {
	return opkit.Beside(graph.Scalar(1).Cast(tensor.Float32), v).BroadcastInDimSym(v.Dims(), nil)
}

// gather returns the allowed elements of a dense tensor whose indices are in the order of legs.
func (t *Tensor) gather(op string, legs []Leg, total symmetry.Charge) *Tensor {
	s, err := structureOf(legs, (len(legs)+1)/2, total)
	if err != nil || t.Err() != nil {
		return fail(op, err, t.value)
	}
	return ofBlocks(s.Gather(t.value), t.indices)
}

// conserves is the op that passes on its first input. It fails unless the second, which is the
// magnitudes of a dense tensor, is negligible wherever the third is zero.
type conserves struct {
	legs  []Leg
	total symmetry.Charge
}

func (conserves) Name() string { return "symmetric" }

// Attrs leaves out the identities of the indices, which matter only to the message.
func (op conserves) Attrs() []graph.Attr { return []graph.Attr{{Name: "charge", Value: op.total}} }

func (conserves) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) != 3 {
		return nil, opkit.ErrInputs
	}
	return in[:1], nil
}

func (conserves) JVP(_, _, tangents []*graph.Value) ([]*graph.Value, error) { return tangents[:1], nil }

func (op conserves) Batch(in []*graph.Value, batched []bool) ([]*graph.Value, error) {
	return transform.ApplyToBatch(op, in, batched)
}

func (op conserves) Eval(_ context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	sizes, forbidden := graph.Eager(backend, in[1]), graph.Eager(backend, in[2]).Equal(graph.Scalar(0))
	if in[1].Len() == 0 {
		return in[:1], nil
	}
	tolerance := 0x1p-44
	if sizes.DType() == tensor.Float32 {
		tolerance = 0x1p-17
	}
	zero := graph.Scalar(0)
	limit := sizes.Less(graph.Scalar(math.Inf(1))).Select(sizes, zero).Max().Scale(tolerance)
	breaks := sizes.LessEqual(limit).Select(graph.Scalar(false), forbidden)
	if count, err := graph.Item[int64](breaks.Sum()); count == 0 {
		return in[:1], err
	}
	flags, err := graph.RowMajor[bool](breaks)
	if err != nil {
		return nil, err
	}
	position, rest := in[1].Shape(), slices.Index(flags, true)
	for k, size := range slices.Backward(position) {
		position[k], rest = rest%size, rest/size
	}
	return nil, op.broken(position[:len(op.legs)])
}

func (op conserves) broken(position []int) error {
	group := op.legs[0].Index.space.Group()
	format := func(numbers symmetry.Charge) string {
		q, _ := group.Charge(numbers)
		return group.Format(q)
	}
	var parts []string
	for k, l := range op.legs {
		parts = append(parts, fmt.Sprintf("%s on %v", format(chargeAt([]Leg{l.Index.Out()}, position[k:])), l))
	}
	return fmt.Errorf("%w: the element at %v is not zero, but it has %s, for a total of %s in place of %s",
		ErrSymmetry, position, strings.Join(parts, " and "), format(chargeAt(op.legs, position)), format(op.total))
}
