package dotgeneral

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/strided"
)

// Axis is one loop of a Problem: its length, and the step that it takes in each
// tensor, in elements. A step of 0 means that the tensor does not vary along it.
type Axis struct {
	Size    int
	A, B, C int
}

// Problem is a contraction of two strided tensors, as a loop nest:
//
//	C[i] = sum over p of A[i, p] * B[i, p]
//
// where i runs over the Kept axes and p over the Summed ones, whose C steps are
// 0. No two values of i may address the same element of C.
type Problem struct {
	Kept, Summed []Axis
	// ConjA and ConjB conjugate a complex operand as it is read.
	ConjA, ConjB bool
}

// Validate reports a negative size, a step in C that contradicts its axis's
// role, or more positions than an int can count.
func (p Problem) Validate() error {
	if err := validate(p.Kept, true); err != nil {
		return err
	}
	return validate(p.Summed, false)
}

func validate(axes []Axis, kept bool) error {
	positions, contradicts := 1.0, false
	for _, x := range axes {
		if x.Size < 0 {
			return fmt.Errorf("%w: an axis has size %d", ErrInvalid, x.Size)
		}
		positions *= float64(x.Size)
		contradicts = contradicts || x.Size > 1 && kept == (x.C == 0)
	}
	if positions > math.MaxInt/2 {
		return fmt.Errorf("%w: a loop has %.3g positions", ErrInvalid, positions)
	}
	if positions > 0 && contradicts {
		return fmt.Errorf("%w: C must vary along the kept axes and no others", ErrInvalid)
	}
	return nil
}

// AppendKey appends bytes that differ between any two different Problems, as the key of a cache.
func (p Problem) AppendKey(key []byte) []byte {
	var flags byte
	for i, set := range [...]bool{p.ConjA, p.ConjB} {
		if set {
			flags |= 1 << i
		}
	}
	key = append(key, flags)
	for _, axes := range [...][]Axis{p.Kept, p.Summed} {
		key = binary.AppendUvarint(key, uint64(len(axes)))
		for _, x := range axes {
			for _, n := range [...]int{x.Size, x.A, x.B, x.C} {
				key = binary.AppendUvarint(key, uint64(n))
			}
		}
	}
	return key
}

// Count returns the number of positions in the loops over axes.
func Count(axes []Axis) int {
	n := 1
	for _, x := range axes {
		n *= x.Size
	}
	return n
}

// Fuse returns the same contraction with as few loops as possible. It drops
// axes of size 1, and joins those that follow each other in every tensor. Kept
// axes come in the order of C's memory, and summed ones in that of A's.
func (p Problem) Fuse() Problem {
	room := make([]Axis, len(p.Kept)+len(p.Summed))
	p.Kept, p.Summed = fuse(room[:0:len(p.Kept)], p.Kept), fuse(room[len(p.Kept):][:0], p.Summed)
	return p
}

func fuse(sorted, axes []Axis) []Axis {
	if axes == nil {
		return nil
	}
	for _, x := range axes {
		if x.Size != 1 {
			sorted = append(sorted, x)
		}
	}
	if len(sorted) < 2 {
		return sorted
	}
	slices.SortStableFunc(sorted, func(x, y Axis) int {
		return cmp.Or(cmp.Compare(ints.Abs(x.C), ints.Abs(y.C)), cmp.Compare(ints.Abs(x.A), ints.Abs(y.A)), cmp.Compare(ints.Abs(x.B), ints.Abs(y.B)))
	})
	return strided.Fuse(sorted, Axis.join)
}

func (x Axis) join(y Axis) (Axis, bool) {
	return Axis{x.Size * y.Size, x.A, x.B, x.C}, y.A == x.A*x.Size && y.B == x.B*x.Size && y.C == x.C*x.Size
}

// Groups sorts the kept axes by their part in a matrix product. B does not vary
// along the rows, nor A along the columns, and both vary along the batch.
func (p Problem) Groups() (batch, rows, cols []Axis) {
	for _, x := range p.Kept {
		switch {
		case x.B == 0:
			rows = append(rows, x)
		case x.A == 0:
			cols = append(cols, x)
		default:
			batch = append(batch, x)
		}
	}
	return batch, rows, cols
}

// Swap returns the same contraction with A and B exchanged.
func (p Problem) Swap() Problem {
	swap := func(axes []Axis) []Axis {
		axes = slices.Clone(axes)
		for i, x := range axes {
			axes[i].A, axes[i].B = x.B, x.A
		}
		return axes
	}
	return Problem{Kept: swap(p.Kept), Summed: swap(p.Summed), ConjA: p.ConjB, ConjB: p.ConjA}
}
