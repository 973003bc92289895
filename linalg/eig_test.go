package linalg_test

import (
	"cmp"
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

// checkEig checks all that Eig promises of any matrix, and returns its results.
func checkEig(t *testing.T, a value) (values []complex128, vectors value) {
	t.Helper()
	w, v := linalg.Eig(a)
	if w.Err() != nil {
		t.Fatal(w.Err())
	}
	n, _ := a.Dim(0).Int()
	eps, unit := epsilon(a.DType()), cmp.Or(size(a), 1)
	values = numbers(w)
	residuals := wide(a).Scale(1 / unit).MatMul(wide(v)).Sub(wide(v).Mul(wide(w).Scale(1 / unit)))
	all, off := numbers(v), numbers(residuals)
	for j, z := range values {
		x := all[j*n:][:n]
		var norm, residual, largest, largestReal float64
		for i, e := range x {
			norm, residual, largest = math.Hypot(norm, cmplx.Abs(e)), math.Hypot(residual, cmplx.Abs(off[j*n+i])), max(largest, cmplx.Abs(e))
			if imag(e) == 0 {
				largestReal = max(largestReal, real(e))
			}
		}
		if !(residual <= 5*float64(n+4)*eps && math.Abs(norm-1) <= float64(n+4)*eps && largestReal >= largest*(1-1e-6)) {
			t.Fatalf("vector %d has the residual %.3g and the norm %v; its largest element is %v, and of the real ones %v", j, residual, norm, largest, largestReal)
		}
		if j > 0 && cmplx.Abs(z) > cmplx.Abs(values[j-1])*(1+5*float64(n+4)*eps)+eps*eps*unit {
			t.Fatalf("value %d, %v, follows %v", j, z, values[j-1])
		}
		if partner := j + cmp.Compare(imag(z), 0); !a.DType().IsComplex() && imag(z) != 0 &&
			(values[partner] != cmplx.Conj(z) || !slices.EqualFunc(x, all[partner*n:][:n], func(p, q complex128) bool { return p == cmplx.Conj(q) })) {
			t.Fatalf("pair %d, with the value %v, has no conjugate beside it", j, z)
		}
	}
	near(t, "the trace", wide(w).Scale(1/unit).Sum(), wide(a).Scale(1/unit).ExtractDiag(0, 1).Sum(), 5*float64(n+4)*eps*math.Sqrt(float64(n)))
	return values, v
}

// sameValues checks that each wanted value has one of its own among those found, within a distance.
func sameValues(t *testing.T, got, want []complex128, distance func(z complex128) float64) {
	t.Helper()
	got = slices.Clone(got)
	for _, z := range want {
		nearest := slices.MinFunc(got, func(p, q complex128) int { return cmp.Compare(cmplx.Abs(p-z), cmplx.Abs(q-z)) })
		if !(cmplx.Abs(nearest-z) <= distance(z)) {
			t.Fatalf("the nearest value to %v is %v", z, nearest)
		}
		i := slices.Index(got, nearest)
		got = slices.Delete(got, i, i+1)
	}
}

func within(distance float64) func(complex128) float64 {
	return func(complex128) float64 { return distance }
}

func indicator(holds bool) float64 { return map[bool]float64{true: 1}[holds] }

func orders() []int {
	if testing.Short() {
		return []int{1, 2, 3, 6, 19, 80}
	}
	return []int{1, 2, 3, 4, 5, 6, 9, 17, 18, 19, 33, 74, 75, 80, 131}
}

func TestEigAgainstGonum(t *testing.T) {
	for _, n := range append(orders(), map[bool]int{true: 7, false: 400}[testing.Short()]) {
		a := random(tensor.Float64, uint64(n), n, n)
		var oracle mat.Eigen
		if !oracle.Factorize(mat.NewDense(n, n, reals(a)), mat.EigenNone) {
			t.Fatal("gonum failed")
		}
		// A unitary similarity makes a complex matrix with the same values.
		q := unitary(tensor.Complex128, 1, n, n)
		for _, b := range []value{a, q.MatMul(wide(a)).MatMul(adjoint(q))} {
			values, _ := checkEig(t, b)
			sameValues(t, values, oracle.Values(nil), within(1e-12*float64(n)))
		}
	}
}

func TestEigOfHardMatrices(t *testing.T) {
	for _, dtype := range dtypes {
		for _, n := range orders() {
			if testing.Short() && (dtype.Real() == tensor.Float32 && n != 6 || dtype.IsComplex() && n > 20) {
				continue
			}
			double := tensor.Promote(dtype, tensor.Float64)
			x, q := random(double, 1, n, n), unitary(dtype, 2, n, n)
			of := func(f func(i, j int) float64) value { return tabulate(n, n, f).Cast(double) }
			turned := func(a value) value { return q.MatMul(a).MatMul(adjoint(q)) }
			jordan := of(func(i, j int) float64 { return indicator(j == i+1) })
			grade := func(i int) float64 { return math.Pow(1e-15, float64(i)/float64(n)) }
			for name, a := range map[string]value{
				"random": x, "zero": x.Scale(0), "identity": identity(double, n), "Hermitian": x.Add(adjoint(x)), "skew": x.Sub(adjoint(x)),
				"unitary": q, "ones": of(func(_, _ int) float64 { return 1 }), "low rank": random(double, 3, n, 2).MatMul(random(double, 4, 2, n)),
				"cycle":  of(func(i, j int) float64 { return indicator(i == (j+1)%n) }),
				"Jordan": jordan, "lower Jordan": adjoint(jordan).Add(identity(double, n)), "dense Jordan": turned(jordan),
				"nearly Jordan": jordan.Add(of(func(i, j int) float64 { return 1e-30 * indicator(i == n-1 && j == 0) })),
				"pairs":         turned(of(func(i, j int) float64 { return indicator(i/2 == j/2) * float64(i-j) })),
				"Grcar":         of(func(i, j int) float64 { return indicator(j >= i && j <= i+3) - indicator(j == i-1) }),
				"Frank":         of(func(i, j int) float64 { return indicator(j >= i-1) * float64(n-max(i, j)) }),
				"companion":     of(func(i, j int) float64 { return indicator(i == j+1) + indicator(i == 0)*grade(j) }),
				"Hessenberg":    x.Mul(of(func(i, j int) float64 { return indicator(j >= i-1) })),
				"triangular":    x.Mul(of(func(i, j int) float64 { return indicator(j >= i) + 1e-20 })),
				"sparse":        x.Mul(random(tensor.Float64, 5, n, n).Abs().Less(vector(2 / float64(n)).Sum()).Cast(double)),
				"graded rows":   x.Mul(of(func(i, _ int) float64 { return grade(i) })),
				"graded":        x.Mul(of(func(i, j int) float64 { return grade(n-i) * grade(n-j) })),
				"wild":          x.Mul(random(tensor.Float64, 6, n, n).Scale(40).Exp()),
				"huge":          x.Scale(map[bool]float64{true: 1e35, false: 1e305}[dtype != double]),
				"tiny":          x.Scale(map[bool]float64{true: 1e-30, false: 1e-290}[dtype != double]),
			} {
				t.Run(fmt.Sprint(name, " ", dtype, " ", n), func(t *testing.T) { checkEig(t, a.Cast(dtype)) })
			}
		}
	}
}

func TestEqualMagnitudesGoByRealParts(t *testing.T) {
	for n := 2; n < 20; n++ {
		values, _ := checkEig(t, tabulate(n, n, func(i, j int) float64 { return indicator(i == (j+1)%n) }))
		if !slices.IsSortedFunc(values, func(z, w complex128) int { return cmp.Compare(real(w), real(z)) }) {
			t.Errorf("the roots of unity are %v", values)
		}
	}
}

func TestEigOfBadlyScaledMatrices(t *testing.T) {
	for _, dtype := range doubles {
		x := random(dtype, 1, 12, 12)
		want, _ := checkEig(t, x)
		got, _ := checkEig(t, x.Mul(tabulate(12, 12, func(i, j int) float64 { return math.Pow(10, float64(20*(i-j))) })))
		sameValues(t, got, want, within(1e-12))

		// The chain of Hatano and Nelson is similar to a symmetric one.
		const n = 90
		want = nil
		for k := range n {
			want = append(want, complex(2*math.Cos(math.Pi*float64(k+1)/(n+1)), 0))
		}
		for _, drift := range []float64{0.2, 1} {
			got, _ = checkEig(t, tabulate(n, n, func(i, j int) float64 {
				return indicator(i == j+1)*math.Exp(drift) + indicator(j == i+1)*math.Exp(-drift)
			}).Cast(dtype))
			sameValues(t, got, want, within(1e-12))
		}

		// With disorder, scaling back spoils many of the vectors.
		for seed := range uint64(map[bool]int{true: 1, false: 6}[testing.Short()]) {
			n := map[bool]int{true: 70, false: 200}[testing.Short()]
			chain := func(drift float64) value {
				return tabulate(n, n, func(i, j int) float64 {
					return indicator(i == j+1)*math.Exp(drift) + indicator(j == i+1)*math.Exp(-drift)
				}).Add(random(tensor.Float64, seed, n).Scale(2+float64(seed)).EmbedDiag(0, 1)).Cast(dtype)
			}
			levels, _ := linalg.Eigh(chain(0))
			got, _ = checkEig(t, chain(0.5+0.2*float64(seed)))
			sameValues(t, got, numbers(levels), within(1e-12))
		}

		got, _ = checkEig(t, vector(1, 1e200, 3, 0, 1e-9, 1e100, 0, 0, 2).Reshape(3, 3).Cast(dtype))
		sameValues(t, got, []complex128{1, 1e-9, 2}, within(0))
	}
}

func TestDegenerateValuesHaveIndependentVectors(t *testing.T) {
	for _, dtype := range doubles {
		for _, n := range orders() {
			basis := identity(dtype, n).Add(random(dtype, 1, n, n).Scale(0.5 / math.Sqrt(float64(n))))
			levels := tabulate(n, n, func(i, j int) float64 { return indicator(i == j) * float64(i%3) }).Cast(dtype)
			for name, a := range map[string]value{
				"ones": tabulate(n, n, func(_, _ int) float64 { return 1 }).Cast(dtype), "multiplets": linalg.Solve(basis, levels.MatMul(basis)),
			} {
				_, v := checkEig(t, a)
				if _, s, _ := linalg.SVD(v); reals(s)[n-1] < 1e-3 {
					t.Errorf("%s, %v, order %d: the least singular value of the vectors is %v", name, dtype, n, reals(s)[n-1])
				}
			}
		}
	}
}
