package dotgeneral

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Axis is one loop of a Problem: its length, and the step that it takes in each
// tensor, in elements. A step of 0 means that the tensor does not vary along it.
type Axis struct {
	Size    int
	A, B, C int
}

// Problem is a contraction of two strided tensors, as a loop nest:
//
//	C[i] = alpha * (sum over p of A[i, p] * B[i, p]) + beta * C[i]
//
// where i runs over the Kept axes and p over the Summed ones, whose C steps are
// 0. No two values of i may address the same element of C.
//
// If it has no Semiring, Alpha or Beta it is plain. Prepare any other with device.Dot.
type Problem struct {
	Kept, Summed []Axis
	// ConjA and ConjB conjugate a complex operand as it is read.
	ConjA, ConjB bool
	// Semiring gives the sum and the product their meaning.
	Semiring Semiring
	// Alpha is 1 if it is nil. If Beta is 0, C is not read. Both must be finite numbers of
	// C's dtype, apart from rounding. A real one scales the parts of a complex number separately.
	//
	// For bool, a user-defined dtype or a Semiring that is not Ordinary, alpha must be 1, and
	// Beta is 0 to overwrite C or 1 to add to it with the semiring's sum.
	Alpha *complex128
	Beta  complex128
}

// Factor returns alpha.
func (p Problem) Factor() complex128 {
	if p.Alpha == nil {
		return 1
	}
	return *p.Alpha
}

// IsPlain reports whether p overwrites C with the ordinary product.
func (p Problem) IsPlain() bool {
	return p.Semiring == Ordinary && p.Beta == 0 && (p.Alpha == nil || *p.Alpha == 1)
}

// Validate is [Problem.Check] for a back end that computes only plain problems. For any
// other its error matches [errors.ErrUnsupported].
func (p Problem) Validate() error {
	if err := p.checkAxes(); err != nil || p.IsPlain() {
		return err
	}
	return fmt.Errorf("dotgeneral: the semiring %v with alpha %v and beta %v: %w", p.Semiring, p.Factor(), p.Beta, errors.ErrUnsupported)
}

// Check reports a negative size, a step in C that contradicts its axis's role, more positions
// than an int can count, or a Semiring, Alpha or Beta that does not suit C's dtype.
func (p Problem) Check(dst tensor.DType) error {
	if err := p.checkAxes(); err != nil || p.IsPlain() {
		return err
	}
	if err := p.Semiring.Check(dst); err != nil {
		return err
	}
	if alpha := p.Factor(); p.Semiring != Ordinary || dst == tensor.Bool || dst.IsUserDefined() {
		if alpha != 1 || p.Beta != 0 && p.Beta != 1 {
			return fmt.Errorf("%w: in the semiring %v on %v, alpha must be 1 and beta 0 or 1, not %v and %v", ErrInvalid, p.Semiring, dst, alpha, p.Beta)
		}
	} else if !holds(dst, alpha) || !holds(dst, p.Beta) {
		return fmt.Errorf("%w: alpha %v and beta %v must be finite numbers of %v", ErrInvalid, alpha, p.Beta, dst)
	}
	return nil
}

// holds reports whether z is within the range of a numeric dtype.
func holds(dtype tensor.DType, z complex128) bool {
	size := max(math.Abs(real(z)), math.Abs(imag(z)))
	switch {
	case imag(z) != 0 && !dtype.IsComplex():
		return false
	case dtype.IsInteger():
		limit := math.Ldexp(1, 8*dtype.Size()-1)
		return size == math.Trunc(size) && -limit <= real(z) && real(z) < limit
	case dtype.Real() == tensor.Float32:
		return size <= math.MaxFloat32 && (size == 0 || float32(size) != 0)
	}
	return size <= math.MaxFloat64
}

func (p Problem) checkAxes() error {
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
	for i, set := range [...]bool{p.ConjA, p.ConjB, !p.IsPlain()} {
		if set {
			flags |= 1 << i
		}
	}
	if key = append(key, flags); !p.IsPlain() {
		key = binary.AppendVarint(key, int64(p.Semiring))
		for _, part := range [...]float64{real(p.Factor()), imag(p.Factor()), real(p.Beta), imag(p.Beta)} {
			key = binary.LittleEndian.AppendUint64(key, math.Float64bits(part))
		}
	}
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
	p.Kept, p.Summed, p.ConjA, p.ConjB = swap(p.Kept), swap(p.Summed), p.ConjB, p.ConjA
	return p
}
