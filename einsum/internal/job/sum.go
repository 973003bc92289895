package job

import (
	"io"
	"unsafe"

	"github.com/tfx/tfx/einsum/internal/block"
	"github.com/tfx/tfx/internal/hostmem"
	"github.com/tfx/tfx/internal/strided"
	"github.com/tfx/tfx/tensor"
)

// Term is a tensor on the host, times 2^Exponent.
type Term struct {
	Tensor   *tensor.Tensor
	Exponent int64
}

// Sum is the outputs of a job, added up over some of its slices.
type Sum struct {
	specs  []tensor.Spec
	scaled bool
	// Terms has a compact column-major tensor for each output, or is nil for zeros.
	// If they are scaled, their elements are near 1 at most.
	Terms []Term
}

func (s *Sum) allocate() error {
	if s.Terms != nil {
		return nil
	}
	terms := make([]Term, len(s.specs))
	for i, spec := range s.specs {
		var err error
		if terms[i].Tensor, err = tensor.Zeros(spec.DType, spec.Shape...); err != nil {
			return err
		}
		if s.scaled {
			terms[i].Exponent = block.None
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
func (t *Term) raise(exponent int64) {
	if exponent > t.Exponent {
		ldexp(t.Tensor, t.Exponent-exponent)
		t.Exponent = exponent
	}
}

// Add adds a term, which it may change, to a view of output i.
func (s *Sum) Add(i int, view func(*tensor.Tensor) *tensor.Tensor, term Term) (err error) {
	dtype, t := s.specs[i].DType, term.Tensor
	if t.DType() != dtype {
		t, err = t.Cast(dtype)
	}
	if err == nil && !array(t).IsColMajor() {
		t, err = t.Clone()
	}
	if err == nil {
		err = s.allocate()
	}
	if err != nil {
		return err
	}
	sum := &s.Terms[i]
	if s.scaled {
		if m := magnitude(t); m != block.None {
			sum.raise(term.Exponent + m)
			ldexp(t, term.Exponent-sum.Exponent)
		}
	}
	block.Runs(view(sum.Tensor), func(position int, b block.Block) {
		_ = b.Add(&block.Block{Data: unsafe.Add(array(t).Data(), position*dtype.Size()), Len: b.Len, DType: dtype})
	})
	return nil
}

// All is the view of all of a tensor.
func All(t *tensor.Tensor) *tensor.Tensor { return t }

// absorb adds another sum, which it uses up.
func (s *Sum) absorb(other *Sum) error {
	if s.Terms == nil {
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

// normalize puts the largest part of each scaled term in [0.5, 1).
func (s *Sum) normalize() error {
	if err := s.allocate(); err != nil || !s.scaled {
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

// Write writes the number of terms, and each one's exponent and elements.
func (s *Sum) Write(w io.Writer) error {
	if err := writeInt(w, int64(len(s.Terms))); err != nil {
		return err
	}
	for _, t := range s.Terms {
		if err := writeInt(w, t.Exponent); err != nil {
			return err
		}
		if _, err := w.Write(Bytes(t.Tensor)); err != nil {
			return err
		}
	}
	return nil
}

// AddFrom adds what Write wrote, with no second copy in memory.
func (s *Sum) AddFrom(r io.Reader) error {
	n, err := readInt(r)
	if err != nil || n == 0 {
		return err
	}
	if n != int64(len(s.specs)) {
		return ErrState
	}
	read := (*Term).addFrom
	if s.Terms == nil {
		read = (*Term).setFrom
	}
	err = s.allocate()
	for i := 0; i < len(s.Terms) && err == nil; i++ {
		var exponent int64
		if exponent, err = readInt(r); err == nil {
			err = read(&s.Terms[i], r, exponent)
		}
	}
	return err
}

func (t *Term) setFrom(r io.Reader, exponent int64) error {
	t.Exponent = exponent
	_, err := io.ReadFull(r, Bytes(t.Tensor))
	return err
}

func (t *Term) addFrom(r io.Reader, exponent int64) error {
	t.raise(exponent)
	dtype, rest := t.Tensor.DType(), Bytes(t.Tensor)
	buffer := make([]byte, max(min(len(rest), 1<<18), 16))
	for len(rest) > 0 {
		n, err := io.ReadFull(r, buffer[:min(len(rest), len(buffer))])
		if err != nil {
			return err
		}
		b := block.Block{Data: unsafe.Pointer(&rest[0]), Len: n / dtype.Size(), DType: dtype, Exponent: t.Exponent}
		_ = b.Add(&block.Block{Data: unsafe.Pointer(&buffer[0]), Len: b.Len, DType: dtype, Exponent: exponent})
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
