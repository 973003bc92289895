package job

import (
	"cmp"
	"io"
	"unsafe"

	"github.com/tfx/tfx/einsum/internal/block"
	"github.com/tfx/tfx/einsum/internal/wide"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Term is a tensor on the host, times powers of two.
type Term = wide.Array

// Sum is the outputs of a job, added up over some of its slices.
type Sum struct {
	specs  []tensor.Spec
	scaled bool
	// spread is whether each element has its own exponent. Scaled gradients need that: beside
	// a zero in an operand, a gradient can be any number of times the value.
	spread bool
	// Terms has a compact column-major tensor for each output, or is nil for zeros.
	// If they are scaled, their elements are near 1 at most.
	Terms []Term
	// Span is that of the slices of a scaled sum that is not spread.
	Span block.Span
}

func (s *Sum) allocate() error {
	if s.Terms != nil {
		return nil
	}
	terms := make([]Term, len(s.specs))
	for i, spec := range s.specs {
		var err error
		if s.spread {
			terms[i], err = wide.Zeros(spec.DType, spec.Shape)
		} else if terms[i].Tensor, err = tensor.Zeros(spec.DType, spec.Shape...); s.scaled {
			terms[i].Exponent = block.None
		}
		if err != nil {
			return err
		}
	}
	s.Terms = terms
	return nil
}

// A sum is on the host, where the arithmetic of blocks does not fail.

func ldexp(t *tensor.Tensor, n int64) { _ = block.Ldexp(t, n) }

func magnitude(t *tensor.Tensor) int64 {
	m, _ := block.Magnitude(t)
	return m
}

// raise gives t at least the given exponent.
func raise(t *Term, exponent int64) {
	if exponent > t.Exponent {
		ldexp(t.Tensor, t.Exponent-exponent)
		t.Exponent = exponent
	}
}

// Add adds a term, which it may change, to a view of output i.
func (s *Sum) Add(i int, view func(*tensor.Tensor) *tensor.Tensor, term Term) (err error) {
	if err := s.allocate(); err != nil {
		return err
	}
	if s.spread {
		return s.Terms[i].View(view).Add(term)
	}
	dtype, t := s.specs[i].DType, term.Tensor
	if t.DType() != dtype {
		t, err = t.Cast(dtype)
	}
	if err == nil && !array(t).IsColMajor() {
		t, err = t.Clone()
	}
	if err != nil {
		return err
	}
	sum := &s.Terms[i]
	if s.scaled {
		if m := magnitude(t); m != block.None {
			raise(sum, term.Exponent+m)
			ldexp(t, term.Exponent-sum.Exponent)
		}
	}
	if block.AddTo(view(sum.Tensor), t); t.Len() < sum.Tensor.Len() {
		return nil
	}
	return s.normalize()
}

// All is the view of all of a tensor.
func All(t *tensor.Tensor) *tensor.Tensor { return t }

// absorb adds another sum, which it uses up.
func (s *Sum) absorb(other *Sum) error {
	if s.Span = s.Span.Union(other.Span); s.Terms == nil && s.spread == other.spread {
		s.Terms = other.Terms
		return nil
	}
	for i, term := range other.Terms {
		if err := s.Add(i, All, term); err != nil {
			return err
		}
	}
	return nil
}

// normalize puts the largest part of each scaled term in [0.5, 1). It follows each addition to
// a whole term, in which the largest may have cancelled.
func (s *Sum) normalize() error {
	if err := s.allocate(); err != nil || !s.scaled || s.spread {
		return err
	}
	for i, t := range s.Terms {
		if m := magnitude(t.Tensor); m == block.None {
			s.Terms[i].Exponent = block.None
		} else {
			ldexp(t.Tensor, -m)
			s.Terms[i].Exponent += m
		}
	}
	return nil
}

// arrays returns the elements of each term, each followed by its exponents if it is spread.
func (s *Sum) arrays() (arrays [][]byte) {
	for _, t := range s.Terms {
		if arrays = append(arrays, Bytes(t.Tensor)); s.spread {
			arrays = append(arrays, Bytes(t.Exponents))
		}
	}
	return arrays
}

// Write writes the span, the number of arrays, and for each term its exponent and its arrays.
func (s *Sum) Write(w io.Writer) error {
	arrays := s.arrays()
	err := cmp.Or(writeInt(w, s.Span.Top), writeInt(w, s.Span.Bottom), writeInt(w, int64(len(arrays))))
	for i := 0; i < len(arrays) && err == nil; i++ {
		if each := len(arrays) / len(s.Terms); i%each == 0 {
			err = writeInt(w, s.Terms[i/each].Exponent)
		}
		if err == nil {
			_, err = w.Write(arrays[i])
		}
	}
	return err
}

// isSpread tells from the number of a stored sum's arrays whether it is spread. No sum of
// version 1 is.
func (s *Sum) isSpread(arrays int64) (bool, error) {
	if n := int64(len(s.specs)); arrays == n || arrays == 2*n && s.spread {
		return arrays > n, nil
	}
	return false, ErrState
}

// AddFrom adds what Write wrote. It holds a second copy of no term, or if s is spread of one at a time.
func (s *Sum) AddFrom(r io.Reader) error { return s.addFrom(r, version) }

func (s *Sum) addFrom(r io.Reader, version uint64) error {
	if version > 1 {
		top, errTop := readInt(r)
		bottom, err := readInt(r)
		if err := cmp.Or(errTop, err); err != nil {
			return err
		}
		s.Span = s.Span.Union(block.Span{Top: top, Bottom: bottom})
	}
	n, err := readInt(r)
	if err != nil || n == 0 {
		return err
	}
	spread, err := s.isSpread(n)
	if err != nil {
		return err
	}
	fresh := s.Terms == nil
	err = s.allocate()
	for i := 0; i < len(s.Terms) && err == nil; i++ {
		var exponent int64
		switch exponent, err = readInt(r); {
		case err != nil:
		case s.spread:
			err = s.addWhole(i, r, exponent, spread)
		case fresh:
			s.Terms[i].Exponent = exponent
			_, err = io.ReadFull(r, Bytes(s.Terms[i].Tensor))
		default:
			err = addInPieces(&s.Terms[i], r, exponent)
		}
	}
	if err != nil || fresh {
		return err
	}
	return s.normalize()
}

func (s *Sum) addWhole(i int, r io.Reader, exponent int64, spread bool) (err error) {
	read := func(dtype tensor.DType) (*tensor.Tensor, error) {
		t, err := tensor.Zeros(dtype, s.specs[i].Shape...)
		if err == nil {
			_, err = io.ReadFull(r, Bytes(t))
		}
		return t, err
	}
	term := Term{Exponent: exponent}
	if term.Tensor, err = read(s.specs[i].DType); err == nil && spread {
		term.Exponents, err = read(tensor.Int64)
	}
	if err != nil {
		return err
	}
	return s.Add(i, All, term)
}

func addInPieces(t *Term, r io.Reader, exponent int64) error {
	raise(t, exponent)
	dtype, rest := t.Tensor.DType(), Bytes(t.Tensor)
	buffer := make([]byte, max(min(len(rest), 1<<18), 16))
	for len(rest) > 0 {
		n, err := io.ReadFull(r, buffer[:min(len(rest), len(buffer))])
		if err != nil {
			return err
		}
		sum := block.Block{Data: unsafe.Pointer(&rest[0]), Len: n / dtype.Size(), DType: dtype, Exponent: t.Exponent}
		term := block.Block{Data: unsafe.Pointer(&buffer[0]), Len: sum.Len, DType: dtype, Exponent: exponent}
		_ = term.SetExponent(sum.Exponent)
		_ = sum.Add(&term)
		rest = rest[n:]
	}
	return nil
}

func array(t *tensor.Tensor) *strided.Array { return (*strided.Array)(t) }

// Bytes returns the memory of a compact tensor on the host.
func Bytes(t *tensor.Tensor) []byte {
	return unsafe.Slice((*byte)(array(t).Data()), t.Len()*t.DType().Size())
}

// FromBytes is the reverse of Bytes, for a string that readBytes has read.
func FromBytes(b []byte, spec tensor.Spec) (*tensor.Tensor, error) {
	if float64(len(b)) != hostmem.Bytes(spec.Shape, spec.DType.Size()) {
		return nil, ErrState
	}
	if len(b) == 0 {
		return tensor.Zeros(spec.DType, spec.Shape...)
	}
	return (*tensor.Tensor)(strided.New(unsafe.Pointer(&b[0]), uint32(spec.DType), spec.Shape, strided.ColMajor(spec.Shape))), nil
}
