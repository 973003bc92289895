package network

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/network/internal/blocks"
	"github.com/tfx/tfx/network/symmetry"
)

// ErrSymmetry is [symmetry.ErrSymmetry].
var ErrSymmetry = symmetry.ErrSymmetry

// A Leg is an index with the direction that it has on a symmetric tensor. An element can be
// other than zero only if the charges of the legs that point out, less those of the legs that
// point in, come to the tensor's total. A ket points out, and a bra points in.
type Leg struct {
	Index Index
	In    bool
}

// Out returns i pointing out of a tensor.
func (i Index) Out() Leg { return Leg{i, false} }

// In returns i pointing into a tensor.
func (i Index) In() Leg { return Leg{i, true} }

// Flip returns the leg that contracts with l.
func (l Leg) Flip() Leg { return Leg{l.Index, !l.In} }

// String returns the direction and the index, as in "out (2 #3fa1 site)".
func (l Leg) String() string {
	if l.In {
		return "in " + l.Index.String()
	}
	return "out " + l.Index.String()
}

// IsSymmetric reports whether t stores blocks. A scalar never does.
func (t *Tensor) IsSymmetric() bool { return t != nil && t.structure != nil }

func (t *Tensor) isOdd() bool { return t.IsSymmetric() && t.structure.IsOdd() }

// Leg returns one of t's indices with its direction. All those of a dense tensor point out. If t
// lacks the index, it returns the zero Leg.
func (t *Tensor) Leg(i Index) Leg {
	axis := slices.Index(t.orFailed().indices, i)
	if axis < 0 {
		return Leg{}
	}
	return Leg{i, t.structure != nil && t.structure.Legs[axis].In}
}

// Legs returns [Tensor.Leg] of each index.
func (t *Tensor) Legs() []Leg { return lists.Map(t.orFailed().indices, t.Leg) }

// Charge returns the total charge of a symmetric tensor, or nil.
func (t *Tensor) Charge() symmetry.Charge {
	if !t.IsSymmetric() {
		return nil
	}
	return t.structure.Group.Numbers(t.structure.Total)
}

// Twist returns t with the sign changed wherever one of the given indices has an odd number of
// fermions, which is to apply the parity operator to each. Without fermions it changes nothing.
func (t *Tensor) Twist(indices ...Index) *Tensor {
	t = t.orFailed()
	axes, err := t.axes(indices)
	switch {
	case err != nil:
		return fail("twist", err, t.value)
	case t.structure == nil || len(axes) == 0:
		return t
	}
	return t.arranged("twist", t.indices, t.structure.Split, axes...)
}

func (t *Tensor) blocks() blocks.Tensor { return blocks.Tensor{Structure: t.structure, Value: t.value} }

// ofBlocks names the legs of b. It takes indices over.
func ofBlocks(b blocks.Tensor, indices []Index) *Tensor {
	switch {
	case b.Value.Err() != nil:
		return &Tensor{value: b.Value}
	case len(indices) == 0:
		// There is one element, or none if the charge is not zero.
		return &Tensor{value: b.Value.SumAxes(0)}
	}
	return &Tensor{b.Value, indices, b.Structure}
}

func indicesOf(legs []Leg) []Index { return lists.Map(legs, func(l Leg) Index { return l.Index }) }

func hasSectors(l Leg) bool { return l.Index.space != nil }

// structureOf returns that of one or more legs, of which so many are the rows.
func structureOf(legs []Leg, rows int, total symmetry.Charge) (*blocks.Structure, error) {
	spaces, err := spacesOf(legs)
	if err != nil {
		return nil, err
	}
	group := spaces[0].Group()
	q, err := group.Charge(total)
	if err != nil {
		return nil, err
	}
	return blocks.New(group, spaces, rows, q)
}

// spacesOf fails unless the legs are distinct, and all have sectors of one group.
func spacesOf(legs []Leg) ([]abelian.Leg, error) {
	if err := checkIndices(indicesOf(legs)); err != nil {
		return nil, err
	}
	spaces := make([]abelian.Leg, len(legs))
	for k, l := range legs {
		if !hasSectors(l) {
			return nil, fmt.Errorf("%w: the index %v has no sectors; make it with NewSymmetricIndex", ErrSymmetry, l.Index)
		}
		if err := checkGroups(legs[0].Index, l.Index); err != nil {
			return nil, err
		}
		spaces[k] = abelian.Leg{Space: l.Index.space, In: l.In}
	}
	return spaces, nil
}

func checkGroups(i, j Index) error {
	if g, h := i.space.Group(), j.space.Group(); *g != *h {
		return fmt.Errorf("%w: %v has the charges of %v, but %v those of %v", ErrSymmetry, i, g, j, h)
	}
	return nil
}

// errMixed explains that one of two tensors is dense, and the other symmetric.
func errMixed(t, u *Tensor) error {
	if t.IsSymmetric() {
		t, u = u, t
	}
	return fmt.Errorf("%w: the tensor on %v is dense, but that on %v is symmetric; convert one with Symmetric or Dense", ErrSymmetry, t.indices, u.indices)
}

// errUnlike explains how two symmetric tensors with the same indices differ.
func errUnlike(t, u *Tensor) error {
	for _, l := range t.Legs() {
		if other := u.Leg(l.Index); other != l {
			return fmt.Errorf("%w: one tensor has the leg %v, and the other %v", ErrSymmetry, l, other)
		}
	}
	group := t.structure.Group
	return fmt.Errorf("%w: the tensors on %v have the total charges %s and %s", ErrSymmetry, t.indices, group.Format(t.structure.Total), group.Format(u.structure.Total))
}
