package network

import (
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/network/internal/blocks"
	"github.com/tfx/tfx/tensor"
)

// NewFusedIndex returns a new index into which [Tensor.Fuse] can join the given legs, or their
// opposites. If they have sectors, it has one for each charge, and takes the direction of the
// first. Legs that cannot be joined give the zero Index.
func NewFusedIndex(parts ...Leg) Index {
	indices := indicesOf(parts)
	if !slices.ContainsFunc(parts, hasSectors) {
		size := 1.0
		for _, i := range indices {
			size *= float64(i.dim)
		}
		switch {
		case checkIndices(indices) != nil || math.Abs(size) >= 1<<53:
			return Index{}
		case checkFixed(indices) != nil:
			return NewIndex(AnyDim)
		}
		return NewIndex(int(size))
	}
	opposed := opposition(parts)
	space, err := fusedSpace(indices, opposed)
	if err != nil {
		return Index{}
	}
	i := NewIndex(space.Dim())
	i.space, i.opposed = space, opposed
	return i
}

func opposition(parts []Leg) string {
	opposed := make([]byte, len(parts))
	for k, l := range parts {
		if opposed[k] = '0'; l.In != parts[0].In {
			opposed[k] = '1'
		}
	}
	return string(opposed)
}

// legsOf returns the parts of a fused index that points in or out.
func legsOf(parts []Index, opposed string, in bool) []Leg {
	legs := make([]Leg, len(parts))
	for k, i := range parts {
		legs[k] = Leg{i, in != (opposed[k] == '1')}
	}
	return legs
}

func fusedSpace(parts []Index, opposed string) (*abelian.Space, error) {
	legs, err := spacesOf(legsOf(parts, opposed, false))
	if err != nil {
		return nil, err
	}
	product, err := abelian.Fuse(legs)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(product.Sectors, func(s abelian.Sector) bool { return s.Dim == abelian.Huge }) {
		return nil, fmt.Errorf("%w: the product of %v is too large for an index", tensor.ErrShape, parts)
	}
	return abelian.NewSpace(legs[0].Group(), product.Sectors)
}

// checkParts fails unless fused was made for the given parts.
func checkParts(fused Index, parts []Index) error {
	if err := checkIndices([]Index{fused}); err != nil {
		return err
	}
	if len(parts) == 0 || len(fused.opposed) != len(parts) {
		return fmt.Errorf("%w: %v does not come from NewFusedIndex of %d legs", ErrSymmetry, fused, len(parts))
	}
	space, err := fusedSpace(parts, fused.opposed)
	if err == nil && space != fused.space {
		err = fmt.Errorf("%w: %v has %v, but the product of %v has %v", ErrSymmetry, fused, fused.space, parts, space)
	}
	return err
}

// Fuse returns t with one index in place of parts, of which the first varies fastest. Its
// size must be the product of theirs. For a symmetric tensor it must come from
// [NewFusedIndex], and its states are sorted by charge.
//
// A contraction over a fused index is that over its parts.
func (t *Tensor) Fuse(fused Index, parts ...Index) *Tensor {
	const op = "fuse"
	t = t.orFailed()
	rest := except(t.indices, parts)
	if t.structure == nil {
		v := t.arranged(op, slices.Concat(parts, rest), 0).value
		if v.Err() != nil {
			return &Tensor{value: v}
		}
		shape := v.Dims()
		return named(op, v.ReshapeSym(append([]graph.Dim{opkit.Product(shape[:len(parts)])}, shape[len(parts):]...)...), append([]Index{fused}, rest...))
	}
	_, err := t.axes(parts)
	if err == nil {
		err = checkParts(fused, parts)
	}
	legs := lists.Map(parts, t.Leg)
	if err == nil && opposition(legs) != fused.opposed {
		err = fmt.Errorf("%w: %v joins the legs %v or their opposites, not %v", ErrSymmetry, fused, legsOf(parts, fused.opposed, false), legs)
	}
	if err != nil {
		return fail(op, err, t.value)
	}
	return t.twistKets(legs).resided(op, legs, []Leg{{fused, legs[0].In}})
}

// Split undoes [Tensor.Fuse]. At most one of parts may have [AnyDim].
func (t *Tensor) Split(fused Index, parts ...Index) *Tensor {
	const op = "split"
	t = t.orFailed()
	rest := except(t.indices, []Index{fused})
	if t.structure == nil {
		v := t.arranged(op, append([]Index{fused}, rest...), 0).value
		if v.Err() != nil {
			return &Tensor{value: v}
		}
		return named(op, v.ReshapeSym(append(graph.Sizes(dims(parts)...), v.Dims()[1:]...)...), slices.Concat(parts, rest))
	}
	_, err := t.axes([]Index{fused})
	if err == nil {
		err = checkParts(fused, parts)
	}
	if err != nil {
		return fail(op, err, t.value)
	}
	legs := legsOf(parts, fused.opposed, t.Leg(fused).In)
	return t.resided(op, []Leg{t.Leg(fused)}, legs).twistKets(legs)
}

// twistKets gives the kets among the parts of a bra the sign that their contraction would have given.
func (t *Tensor) twistKets(parts []Leg) *Tensor {
	if !parts[0].In {
		return t
	}
	return t.Twist(indicesOf(slices.DeleteFunc(slices.Clone(parts), func(l Leg) bool { return l.In }))...)
}

// resided returns t with other legs in place of some that have the same product. Those become
// one side of its matrices, the rows if the first points out, so that the elements stay as they are.
func (t *Tensor) resided(op string, from, to []Leg) *Tensor {
	if t.Err() != nil {
		return t
	}
	rest := lists.Map(except(t.indices, indicesOf(from)), t.Leg)
	before, after, rows := slices.Concat(from, rest), slices.Concat(to, rest), [2]int{len(from), len(to)}
	if from[0].In {
		before, after, rows = slices.Concat(rest, from), slices.Concat(rest, to), [2]int{len(rest), len(rest)}
	}
	s, err := structureOf(after, rows[1], t.Charge())
	if err != nil {
		return fail(op, err, t.value)
	}
	return ofBlocks(blocks.Tensor{Structure: s, Value: t.arranged(op, indicesOf(before), rows[0]).value}, indicesOf(after))
}
