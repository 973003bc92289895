package devicetest

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/internal/trial"
	"github.com/tfx/tfx/tensor"
)

// factorSuite checks factorizations in one dtype by the equations that define them.
type factorSuite struct {
	*testing.T
	backend device.Factorizer
	dtype   tensor.DType
	rng     *rand.Rand
	last    device.Factorization
}

func testFactorizer(t *testing.T, b device.Factorizer, dtype tensor.DType) {
	s := &factorSuite{T: t, backend: b, dtype: dtype, rng: rand.New(rand.NewPCG(uint64(dtype), 7))}
	for _, size := range [][2]int{{1, 1}, {1, 5}, {5, 1}, {2, 2}, {7, 4}, {4, 7}, {16, 16}, {50, 35}, {33, 70}} {
		m, n := size[0], size[1]
		lowRank := s.random(m, 2).times(s.random(2, n))
		for _, a := range []matrix{s.random(m, n), lowRank, lowRank.scaled(0)} {
			s.svd(a)
			s.qr(a)
			s.close("the norm", s.run(device.Norm, a)[0], identity(1).scaled(a.norm()))
		}
		square := s.random(m, m)
		s.eigh(square)
		s.eigh(identity(m))
		dominant, rhs := square.plus(2*math.Sqrt(float64(m))+1, identity(m)), s.random(m, n)
		s.close("A times the solution", dominant.times(s.run(device.Solve, dominant, rhs)[0]), rhs)
		modest := square.scaled(2 / math.Sqrt(float64(m)))
		s.close("the exponential", s.run(device.MatrixExp, modest)[0], modest.exp())
		s.extend(m, min(n, m-1))
	}
	s.failures()
}

func (s *factorSuite) random(rows, cols int) matrix { return random(s.rng, s.dtype, rows, cols) }

func (s *factorSuite) svd(a matrix) {
	out := s.run(device.SVD, a)
	u, values, vh := out[0], out[1], out[2]
	s.close("U s Vᴴ", u.times(values.spread()).times(vh), a)
	s.orthonormal("U", u)
	s.orthonormal("V", vh.adjoint())
	s.sorted(append(values.data, 0), func(x complex128) float64 { return -real(x) })
}

func (s *factorSuite) qr(a matrix) {
	out := s.run(device.QR, a)
	q, r := out[0], out[1]
	s.close("Q R", q.times(r), a)
	s.orthonormal("Q", q)
	for i := range r.rows {
		for j := range i + 1 {
			if x := r.at(i, j); j < i && x != 0 || imag(x) != 0 || real(x) < 0 {
				s.Fatalf("%+v: element (%d, %d) of R is %v", s.last, i, j, x)
			}
		}
	}
}

func (s *factorSuite) eigh(a matrix) {
	for kind, key := range map[device.FactorKind]func(complex128) float64{
		device.Eigh:            func(x complex128) float64 { return real(x) },
		device.EighByMagnitude: func(x complex128) float64 { return -cmplx.Abs(x) },
	} {
		out := s.run(kind, a)
		v, values := out[0], out[1]
		s.close("V w Vᴴ", v.times(values.spread()).times(v.adjoint()), a.plus(1, a.adjoint()).scaled(0.5))
		s.orthonormal("V", v)
		s.sorted(values.data, key)
	}
}

// extend adds a vector to n orthonormal ones of length m, and then one in their span.
func (s *factorSuite) extend(m, n int) {
	basis, w := s.run(device.QR, s.random(m, m))[0], s.random(m, 1)
	basis.cols, basis.data = n, basis.data[:m*n]
	out := s.run(device.ExtendQR, basis, w)
	s.close("[Q q] r", basis.beside(out[0]).times(out[1]), w)
	s.orthonormal("[Q q]", basis.beside(out[0]))

	basis.data = identity(m).data[:m*n]
	if out = s.run(device.ExtendQR, basis, basis.times(s.random(n, 1))); out[0].norm() != 0 || out[1].data[n] != 0 {
		s.Fatalf("%+v: a vector in the span gave q = %v and r = %v", s.last, out[0].data, out[1].data)
	}
}

func (s *factorSuite) failures() {
	expect := func(ctx context.Context, want error, kind device.FactorKind, operands ...matrix) {
		if _, err := s.try(ctx, kind, operands...); !errors.Is(err, want) {
			s.Errorf("%+v: got error %v, want %v", s.last, err, want)
		}
	}
	cancelled, cancel := context.WithCancel(s.Context())
	cancel()
	for _, kind := range []device.FactorKind{device.SVD, device.QR, device.Eigh, device.EighByMagnitude, device.Solve, device.MatrixExp, device.ExtendQR} {
		operands := map[device.FactorKind][]matrix{device.Solve: {identity(6)}, device.ExtendQR: {{6, 1, identity(6).data[:6]}}}[kind]
		for _, x := range []float64{math.NaN(), math.Inf(-1)} {
			bad := s.random(6, 6)
			if bad.data[4] = complex(x, 0); kind == device.ExtendQR {
				bad = matrix{6, 1, bad.data[:6]}
			}
			expect(s.Context(), device.ErrNotFinite, kind, append(operands, bad)...)
		}
	}
	expect(cancelled, context.Canceled, device.SVD, s.random(150, 150))
	expect(s.Context(), device.ErrSingular, device.Solve, diagonal(3, func(i int) complex128 { return complex(float64(i), 0) }), identity(3))
	// Rounding leaves this one with no pivot that is zero.
	expect(s.Context(), device.ErrSingular, device.Solve, tabulate(3, 3, func(i, j int) complex128 { return complex(float64(3*i+j+1)/10, 0) }), identity(3))
}

func (s *factorSuite) close(what string, got, want matrix) {
	s.Helper()
	tolerance := 1e-13
	if s.dtype.Real() == tensor.Float32 {
		tolerance = 2e-5
	}
	if off := got.plus(-1, want).norm(); !(off <= tolerance*want.norm()) {
		s.Fatalf("%+v: %s is off by %g, in a norm of %g", s.last, what, off, want.norm())
	}
}

func (s *factorSuite) orthonormal(what string, q matrix) {
	s.Helper()
	s.close("the Gram matrix of "+what, q.adjoint().times(q), identity(q.cols))
}

func (s *factorSuite) sorted(values []complex128, key func(complex128) float64) {
	s.Helper()
	if !slices.IsSortedFunc(values, func(x, y complex128) int { return cmp.Compare(key(x), key(y)) }) {
		s.Fatalf("%+v: the spectrum %v is out of order", s.last, values)
	}
}

func (s *factorSuite) run(kind device.FactorKind, operands ...matrix) []matrix {
	s.Helper()
	results, err := s.try(s.Context(), kind, operands...)
	if err != nil {
		s.Fatalf("%+v: %v", s.last, err)
	}
	return results
}

type resultSpec struct {
	dtype      tensor.DType
	rows, cols int
}

func resultsOf(f device.Factorization) []resultSpec {
	t, m, n, k := f.DType, f.M, f.N, min(f.M, f.N)
	switch f.Kind {
	case device.SVD:
		return []resultSpec{{t, m, k}, {t.Real(), k, 1}, {t, k, n}}
	case device.QR:
		return []resultSpec{{t, m, k}, {t, k, n}}
	case device.Eigh, device.EighByMagnitude:
		return []resultSpec{{t, m, m}, {t.Real(), m, 1}}
	case device.Norm:
		return []resultSpec{{t.Real(), 1, 1}}
	case device.ExtendQR:
		return []resultSpec{{t, m, 1}, {t, n + 1, 1}}
	}
	return []resultSpec{{t, m, n}}
}

// try factorizes operands in guarded memory, into results that start as NaN.
func (s *factorSuite) try(ctx context.Context, kind device.FactorKind, operands ...matrix) (results []matrix, err error) {
	if s.last = (device.Factorization{Kind: kind, DType: s.dtype, M: operands[0].rows, N: operands[0].cols}); kind == device.Solve {
		s.last.N = operands[1].cols
	}
	var memories []*trial.Memory
	var sizes []int // in bytes
	defer func() {
		for _, m := range memories {
			m.Free()
		}
	}()
	store := func(dtype tensor.DType, data []complex128) {
		m := trial.NewMemory(s, dtype, len(data), s.rng.IntN(2) == 0 && len(data) > 0)
		for i, x := range data {
			m.Set(i, x)
		}
		memories, sizes = append(memories, m), append(sizes, len(data)*dtype.Size())
	}
	specs := resultsOf(s.last)
	for _, r := range specs {
		store(r.dtype, slices.Repeat([]complex128{cmplx.NaN()}, r.rows*r.cols))
	}
	for _, a := range operands {
		store(s.dtype, a.data)
	}
	n, host := len(specs), trial.Pointers(memories...)
	given := func() (all []string) {
		for i := n; i < len(host); i++ {
			all = append(all, string(unsafe.Slice((*byte)(host[i]), sizes[i])))
		}
		return all
	}
	before := given()
	err = s.backend.Factorize(ctx, s.last, host[:n], host[n:])
	if !slices.Equal(given(), before) {
		return nil, errors.New("an operand was changed")
	}
	for k, r := range specs {
		results = append(results, tabulate(r.rows, r.cols, func(i, j int) complex128 { return memories[k].At(i + j*r.rows) }))
	}
	return results, err
}
