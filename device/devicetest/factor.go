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
	count   int // the K of a LeadingSVD
}

func testFactorizer(t *testing.T, b device.Factorizer, dtype tensor.DType) {
	s := &factorSuite{T: t, backend: b, dtype: dtype, rng: rand.New(rand.NewPCG(uint64(dtype), 7))}
	for _, size := range [][2]int{{1, 1}, {1, 5}, {5, 1}, {2, 2}, {7, 4}, {4, 7}, {16, 16}, {50, 35}, {33, 70}} {
		m, n := size[0], size[1]
		lowRank := s.random(m, 2).times(s.random(2, n))
		for _, a := range []matrix{s.random(m, n), lowRank, lowRank.scaled(0)} {
			s.svd(a)
			s.qr(a)
			s.leadingSVD(a, 1)
			s.leastSquares(a)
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
		s.eig(square)
		s.cholesky(square.times(square.adjoint()).plus(1, dominant))
		s.logDet(m)
	}
	s.leadingSVD(s.random(120, 40).times(diagonal(40, func(i int) complex128 { return complex(math.Pow(0.5, float64(i)), 0) })).times(s.random(40, 100)), 5)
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
	s.triangular("R", r)
}

// triangular checks that r is upper triangular, with a real diagonal that is not negative.
func (s *factorSuite) triangular(what string, r matrix) {
	s.Helper()
	for i := range r.rows {
		for j := range i + 1 {
			if x := r.at(i, j); j < i && x != 0 || imag(x) != 0 || real(x) < 0 {
				s.Fatalf("%+v: element (%d, %d) of %s is %v", s.last, i, j, what, x)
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

func (s *factorSuite) eig(a matrix) {
	out := s.run(device.Eig, a)
	v, values := out[0], out[1]
	s.close("V w", v.times(values.spread()), a.times(v))
	s.close("the norm of V", identity(1).scaled(v.norm()), identity(1).scaled(identity(a.rows).norm()))
	s.sorted(values.data, func(x complex128) float64 { return -float64(float32(cmplx.Abs(x))) })
}

func (s *factorSuite) leadingSVD(a matrix, count int) {
	s.count = count
	out, all := s.run(device.LeadingSVD, a), s.run(device.SVD, a)[1]
	u, values, vh := out[0], out[1], out[2]
	s.close("A V", a.times(vh.adjoint()), u.times(values.spread()))
	s.close("Uᴴ A", u.adjoint().times(a), values.spread().times(vh))
	s.orthonormal("U", u)
	rest := matrix{all.rows - count, 1, all.data[count:]}
	s.close("the values and the rest", matrix{count + 1, 1, append(values.data, out[3].data...)},
		matrix{count + 1, 1, append(all.data[:count:count], complex(rest.norm(), 0))})
}

func (s *factorSuite) cholesky(a matrix) {
	l := s.run(device.Cholesky, a)[0]
	s.close("L Lᴴ", l.times(l.adjoint()), a.plus(1, a.adjoint()).scaled(0.5))
	s.triangular("Lᴴ", l.adjoint())
}

// logDet takes a matrix of order n whose factors are known, with two of its rows exchanged if it has two.
func (s *factorSuite) logDet(n int) {
	x, sign := s.random(n, n).scaled(0.25), complex(-1, 0)
	if n == 1 {
		sign = 1
	}
	upper := tabulate(n, n, func(i, j int) complex128 { return []complex128{x.at(i, j), 2, 0}[1+cmp.Compare(i, j)] })
	a := upper.adjoint().times(upper)
	for j := 0; j < n && n > 1; j++ {
		a.data[j*n], a.data[j*n+1] = a.data[j*n+1], a.data[j*n]
	}
	out := s.run(device.LogDet, a)
	s.close("the sign", out[0], matrix{1, 1, []complex128{sign}})
	s.close("the logarithm", out[1], identity(1).scaled(float64(n)*math.Log(4)))
}

// leastSquares takes a solution in the span of the rows, which is the least of those with its product.
func (s *factorSuite) leastSquares(a matrix) {
	want := a.adjoint().times(s.random(a.rows, 2))
	s.close("the solution", s.run(device.LeastSquares, a, a.times(want))[0], want)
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
	for _, kind := range []device.FactorKind{
		device.SVD, device.QR, device.Eigh, device.EighByMagnitude, device.Solve, device.MatrixExp, device.ExtendQR,
		device.Eig, device.LeadingSVD, device.Cholesky, device.LogDet, device.LeastSquares,
	} {
		operands := map[device.FactorKind][]matrix{device.Solve: {identity(6)}, device.LeastSquares: {identity(6)}, device.ExtendQR: {{6, 1, identity(6).data[:6]}}}[kind]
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
	expect(s.Context(), device.ErrNotPositive, device.Cholesky, identity(3).scaled(-1))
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
	case device.Eig:
		z := tensor.Promote(t, tensor.Complex64)
		return []resultSpec{{z, m, m}, {z, m, 1}}
	case device.LeadingSVD:
		return []resultSpec{{t, m, f.K}, {t.Real(), f.K, 1}, {t, f.K, n}, {t.Real(), 1, 1}}
	case device.LogDet:
		return []resultSpec{{t, 1, 1}, {t.Real(), 1, 1}}
	case device.LeastSquares:
		return []resultSpec{{t, f.K, n}, {tensor.Int64, 1, 1}}
	case device.Norm:
		return []resultSpec{{t.Real(), 1, 1}}
	case device.ExtendQR:
		return []resultSpec{{t, m, 1}, {t, n + 1, 1}}
	}
	return []resultSpec{{t, m, n}}
}

// try factorizes operands in guarded memory, into results that start as NaN.
func (s *factorSuite) try(ctx context.Context, kind device.FactorKind, operands ...matrix) (results []matrix, err error) {
	s.last = device.Factorization{Kind: kind, DType: s.dtype, M: operands[0].rows, N: operands[0].cols}
	switch kind {
	case device.Solve:
		s.last.N = operands[1].cols
	case device.LeastSquares:
		s.last.K, s.last.N = operands[0].cols, operands[1].cols
	case device.LeadingSVD:
		s.last.K = s.count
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
