package job

import (
	"cmp"
	"io"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/tensor"
)

// Sum is the outputs of a job, added up over some of its slices.
type Sum struct {
	specs    []tensor.Spec
	semiring dotgeneral.Semiring
	scaled   bool
	// spread is whether each element has its own exponent. Scaled gradients need that: beside
	// a zero in an operand, a gradient can be any number of times the value.
	spread bool
	// Terms has a compact column-major tensor for each output, or is nil for zeros.
	// They are on the host, and in range if they are scaled.
	Terms []scaled.Array
	// Span is that of the slices of a scaled sum that is not spread.
	Span scaled.Span
}

func (s *Sum) allocate() error {
	if s.Terms != nil {
		return nil
	}
	terms := make([]scaled.Array, len(s.specs))
	for i, spec := range s.specs {
		var err error
		if s.spread {
			terms[i], err = scaled.SpreadZeros(spec.DType, spec.Shape)
		} else if terms[i], err = scaled.ZerosIn(s.semiring, spec); s.scaled {
			terms[i].Exponent = scaled.None
		}
		if err != nil {
			return err
		}
	}
	s.Terms = terms
	return nil
}

// Add adds a term, which it may change, to a view of output i.
func (s *Sum) Add(i int, view scaled.View, term scaled.Array) error {
	if err := s.allocate(); err != nil {
		return err
	}
	return s.term(i).Add(view, term, s.scaled)
}

// term returns output i, to be added to. Work makes terms that know no semiring.
func (s *Sum) term(i int) *scaled.Array {
	s.Terms[i].Semiring = s.semiring
	return &s.Terms[i]
}

// absorb adds another sum, which it uses up.
func (s *Sum) absorb(other *Sum) error {
	if s.Span = s.Span.Union(other.Span); s.Terms == nil && s.spread == other.spread {
		s.Terms = other.Terms
		return nil
	}
	for i, term := range other.Terms {
		if err := s.Add(i, scaled.All, term); err != nil {
			return err
		}
	}
	return nil
}

// normalize puts the largest part of a scaled value in [0.5, 1), unless the sum is spread.
func (s *Sum) normalize() (err error) {
	if err = s.allocate(); err == nil && s.scaled && !s.spread {
		value := &s.Terms[0]
		value.Exponent, err = scaled.Normalize(func(int) *tensor.Tensor { return value.Tensor }, value.Exponent)
	}
	return err
}

// arrays returns the elements of each term, each followed by its exponents if it is spread.
func (s *Sum) arrays() (arrays [][]byte) {
	for _, t := range s.Terms {
		if arrays = append(arrays, scaled.Bytes(t.Tensor)); s.spread {
			arrays = append(arrays, scaled.Bytes(t.Exponents))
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
	return false, contract.ErrState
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
		s.Span = s.Span.Union(scaled.Span{Top: top, Bottom: bottom})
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
			_, err = io.ReadFull(r, scaled.Bytes(s.Terms[i].Tensor))
		default:
			err = s.term(i).AddFrom(r, exponent, s.scaled)
		}
	}
	return err
}

func (s *Sum) addWhole(i int, r io.Reader, exponent int64, spread bool) (err error) {
	read := func(dtype tensor.DType) (*tensor.Tensor, error) {
		t, err := tensor.Zeros(dtype, s.specs[i].Shape...)
		if err == nil {
			_, err = io.ReadFull(r, scaled.Bytes(t))
		}
		return t, err
	}
	term := scaled.Array{Exponent: exponent}
	if term.Tensor, err = read(s.specs[i].DType); err == nil && spread {
		term.Exponents, err = read(tensor.Int64)
	}
	if err != nil {
		return err
	}
	return s.Add(i, scaled.All, term)
}
