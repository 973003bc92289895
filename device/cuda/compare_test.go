package cuda

import (
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/device/internal/trial"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

const f32, f64 = tensor.Float32, tensor.Float64

// operation prepares the same kernel on any back end.
type operation func(device.Backend) (device.Kernel, error)

func mapping(m device.Map) operation {
	return func(b device.Backend) (device.Kernel, error) { return b.Map(m) }
}

func checked(tb testing.TB) func(*tensor.Tensor, error) *tensor.Tensor {
	return func(t *tensor.Tensor, err error) *tensor.Tensor {
		tb.Helper()
		must(tb, err)
		return t
	}
}

func vector(tb testing.TB, dtype tensor.DType, values []complex128) *tensor.Tensor {
	return checked(tb)(checked(tb)(tensor.FromColMajor(values, len(values))).Cast(dtype))
}

func run(tb testing.TB, b device.Backend, op operation, dtype tensor.DType, n int, operands ...*tensor.Tensor) []any {
	tb.Helper()
	return slices.Collect(compute(tb, b, op, dtype, n, operands...).Values())
}

// compute returns the n elements that op gives on host tensors.
func compute(tb testing.TB, b device.Backend, op operation, dtype tensor.DType, n int, operands ...*tensor.Tensor) *tensor.Tensor {
	tb.Helper()
	k, err := op(b)
	must(tb, err)
	ok := checked(tb)
	tensors := append([]*tensor.Tensor{ok(tensor.Zeros(dtype, n))}, operands...)
	addresses := make([]unsafe.Pointer, len(tensors))
	for i := range tensors {
		tensors[i] = ok(device.Upload(b, tensors[i]))
		addresses[i] = (*strided.Array)(tensors[i]).Address()
	}
	must(tb, k.Run(tb.Context(), addresses[0], addresses[1:]))
	result := ok(device.Download(tensors[0]))
	for _, t := range tensors {
		must(tb, t.Free())
	}
	return result
}

// compare checks op against the CPU, to within so many roundings.
func compare(t *testing.T, b *Backend, op operation, ulps float64, dtype tensor.DType, n int, operands ...*tensor.Tensor) {
	t.Helper()
	got, want := run(t, b, op, dtype, n, operands...), run(t, cpu.Default(), op, dtype, n, operands...)
	for i, wrong := 0, 0; i < n && wrong < 5; i++ {
		if agree(got[i], want[i], ulps) {
			continue
		}
		var args []any
		for _, x := range operands {
			if v, err := x.At(i); err == nil && x.Len() == n {
				args = append(args, v)
			}
		}
		t.Errorf("%v element %d %v: got %v, want %v", dtype, i, args, got[i], want[i])
		wrong++
	}
}

// anyZero is a tolerance that forgives only the sign of a zero.
const anyZero = 0.1

func agree(got, want any, ulps float64) bool {
	reals := func(x, y, tolerance, tiny float64) bool {
		same := x == y && (math.Signbit(x) == math.Signbit(y) || ulps == anyZero) || math.IsNaN(x) && math.IsNaN(y)
		return same || y != 0 && !math.IsInf(y, 0) && math.Abs(x-y) <= tolerance*math.Abs(y)+ulps*tiny
	}
	// Libraries differ on which parts of a complex infinity are NaN.
	complexes := func(x, y complex128, tolerance, tiny float64) bool {
		lost := func(z complex128) bool { return cmplx.IsInf(z) || cmplx.IsNaN(z) }
		return lost(x) && lost(y) || !lost(y) && cmplx.Abs(x-y) <= tolerance*cmplx.Abs(y)+ulps*tiny
	}
	switch x := got.(type) {
	case float32:
		return reals(float64(x), float64(want.(float32)), ulps*0x1p-23, 0x1p-149)
	case float64:
		return reals(x, want.(float64), ulps*0x1p-52, 0x1p-1074)
	case complex64:
		return complexes(complex128(x), complex128(want.(complex64)), ulps*0x1p-23, 0x1p-149)
	case complex128:
		return complexes(x, want.(complex128), ulps*0x1p-52, 0x1p-1074)
	}
	return got == want
}

// awkward returns values at which functions have their edge cases. Casts saturate, so
// the large ones give the least and greatest integers.
func awkward(dtype tensor.DType) (values []complex128) {
	parts := []float64{0, math.Copysign(0, -1), 1, -1, 2, -3, 0.3, -1e-9, 41, math.Inf(1), math.Inf(-1), math.NaN()}
	if !dtype.IsComplex() {
		parts = append(parts, 1e-310, 1e-40, 709.5, -3e9, 1e300)
	}
	for _, re := range parts {
		for _, im := range parts[:max(1, boolInt(dtype.IsComplex())*len(parts))] {
			values = append(values, complex(re, im))
		}
	}
	return values
}

func boolInt(b bool) int { return map[bool]int{true: 1}[b] }

func elementwise(n int, term device.Term, operands ...*tensor.Tensor) device.Map {
	m := device.Map{Shape: []int{n}, Strides: []int{1}}
	for i, x := range operands {
		m.Operands, term.Args = append(m.Operands, device.Operand{DType: x.DType(), Strides: []int{1}}), append(term.Args, i)
	}
	m.Terms = []device.Term{term}
	return m
}

func TestFunctions(t *testing.T) {
	b := open(t, Options{})
	for _, dtype := range trial.DTypes {
		values := awkward(dtype)
		var left, right, exponents []complex128
		for i, x := range values {
			for _, y := range values {
				left, right = append(left, y), append(right, x)
				exponents = append(exponents, []complex128{0, 1, 2, 3, 7, 40, 0.5, -2, 1.5 - 1i}[i%(6+3*boolInt(dtype >= f32))])
			}
		}
		x, y := vector(t, dtype, left), vector(t, dtype, right)
		for f := device.Add; f < device.Cast; f++ {
			operands, ulps := []*tensor.Tensor{x}, 0.0
			switch {
			case f.Result(dtype) == 0:
				continue
			case f == device.Pow:
				operands, ulps = append(operands, vector(t, dtype, exponents)), 64
			case f <= device.LessEqual:
				operands = append(operands, y)
			case f == device.Select:
				operands = []*tensor.Tensor{vector(t, tensor.Bool, right), x, y}
			}
			if device.Exp <= f && f <= device.Rsqrt || dtype.IsComplex() {
				ulps = max(ulps, 8)
			}
			m := elementwise(x.Len(), device.Term{Func: f, DType: f.Result(dtype)}, operands...)
			t.Run(fmt.Sprint(f, "/", dtype), func(t *testing.T) {
				t.Parallel() // nearly all the time is the compiler's
				compare(t, b, mapping(m), ulps, f.Result(dtype), x.Len(), operands...)
			})
		}
	}
}

// Each part must be finite where the CPU's is.
func TestComplexFunctionsAtTheEndsOfTheRange(t *testing.T) {
	b := open(t, Options{})
	const n, dtype = 5000, tensor.Complex128
	rng := rand.New(rand.NewPCG(1, 2))
	var left, right, exponents []complex128
	for range n {
		left, right, exponents = append(left, trial.Extreme(rng, dtype)), append(right, trial.Extreme(rng, dtype)), append(exponents, trial.Exponent(rng))
	}
	for _, f := range []device.Func{
		device.Div, device.Pow, device.Sign, device.Exp, device.Expm1, device.Log, device.Log1p, device.Sin, device.Cos, device.Tanh, device.Sqrt, device.Rsqrt,
	} {
		operands := []*tensor.Tensor{vector(t, dtype, left)}
		if second := map[device.Func][]complex128{device.Div: right, device.Pow: exponents}[f]; second != nil {
			operands = append(operands, vector(t, dtype, second))
		}
		op := mapping(elementwise(n, device.Term{Func: f, DType: dtype}, operands...))
		got, want := run(t, b, op, dtype, n, operands...), run(t, cpu.Default(), op, dtype, n, operands...)
		for i, z := range left {
			x, y, tolerance := got[i].(complex128), want[i].(complex128), 16*0x1p-52
			if cmplx.IsNaN(y) || z == 0 || f == device.Div && right[i] == 0 || f == device.Pow && cmplx.IsInf(y) {
				continue
			} else if f == device.Pow {
				tolerance *= 1 + cmplx.Abs(exponents[i])*(4+math.Abs(math.Log(cmplx.Abs(z/2))))
			}
			limit := tolerance*min(cmplx.Abs(y), math.MaxFloat64) + 0x1p-1072
			near := func(x, y float64) bool { return x == y || math.Abs(x-y) <= limit }
			if !near(real(x), real(y)) || !near(imag(x), imag(y)) {
				t.Errorf("%v of %v (by %v, to the %v): got %v, want %v", f, z, right[i], exponents[i], x, y)
				break
			}
		}
	}
}

func TestCasts(t *testing.T) {
	b := open(t, Options{})
	for _, from := range trial.DTypes {
		x := vector(t, from, append(awkward(from), awkward(f64)...))
		for _, to := range trial.DTypes {
			compare(t, b, mapping(elementwise(x.Len(), device.Term{Func: device.Cast, DType: to}, x)), 0, to, x.Len(), x)
		}
	}
}

func reduction(f device.Func, dtype tensor.DType, rows, cols, axis int) device.Map {
	return device.Map{
		Shape: []int{rows, cols}, Strides: []int{1, 1}, Reduce: f, Reduced: []int{axis},
		Operands: []device.Operand{{DType: dtype, Strides: []int{1, rows}}},
	}
}

// Each column has one sign, so that a wrong identity shows, and one has a NaN.
func TestExtremes(t *testing.T) {
	b := open(t, Options{})
	const rows, cols = 40_001, 3
	values := make([]complex128, rows*cols)
	for i := range values {
		values[i] = complex(float64((i/rows-1)*(i*7919%rows+1)), 0)
	}
	values[rows+rows/2] = cmplx.NaN()
	for _, dtype := range trial.DTypes[:5] {
		for _, f := range []device.Func{device.Max, device.Min} {
			compare(t, b, mapping(reduction(f, dtype, rows, cols, 0)), 0, dtype, cols, vector(t, dtype, values))
			compare(t, b, mapping(reduction(f, dtype, rows, cols, 1)), 0, dtype, rows, vector(t, dtype, values))
		}
	}
}

// One thread's running sum of 0.1 would be off by thousands of roundings.
func TestLongSumsStayAccurate(t *testing.T) {
	b := open(t, Options{})
	b.planner.Processors = 1
	const n = 1 << 22
	m := reduction(device.Add, f32, n, 1, 0)
	m.Operands[0].Strides[0] = 0
	if got := run(t, b, mapping(m), f32, 1, tensor.Scalar[float32](0.1))[0]; !agree(got, float32(0.1)*n, 8) {
		t.Errorf("got %v, want %v", got, float32(0.1)*n)
	}
}

func TestLongExpression(t *testing.T) {
	b := open(t, Options{})
	const operands, n = 40, 2 * 3 * 5
	m := device.Map{Shape: []int{2, 3, 5}, Strides: []int{15, 5, 1}}
	var data []*tensor.Tensor
	for i := range operands {
		m.Operands = append(m.Operands, device.Operand{DType: f64, Strides: []int{1, 2, 6}})
		data = append(data, checked(t)(tensor.Random(f64, uint64(i), n)))
		if i > 0 {
			sum := (operands + i - 2) * boolInt(i > 1)
			m.Terms = append(m.Terms, device.Term{Func: []device.Func{device.Add, device.Mul}[i%2], Args: []int{sum, i}, DType: f64})
		}
	}
	compare(t, b, mapping(m), 0, f64, n, data...)
}
