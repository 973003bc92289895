package loops

import (
	"math"
	"math/big"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/internal/trial"
	"github.com/tfx/tfx/tensor"
)

var complexDTypes = []tensor.DType{tensor.Complex64, tensor.Complex128}

// applyComplex returns f of one pair, on each instruction set.
func applyComplex(t *testing.T, f device.Func, dtype tensor.DType, z, w complex128) (results []complex128) {
	for _, set := range kernel.Supported() {
		single, double := [3]complex64{0, complex64(z), complex64(w)}, [3]complex128{0, z, w}
		p := unsafe.Pointer(&double)
		if dtype == tensor.Complex64 {
			p = unsafe.Pointer(&single)
		}
		if err := Find(set, f, f.Result(dtype), dtype)(p, unsafe.Add(p, dtype.Size()), unsafe.Add(p, 2*dtype.Size()), nil, 1); err != nil {
			t.Fatal(err)
		}
		if dtype == tensor.Complex64 {
			double[0] = complex128(single[0])
		}
		results = append(results, double[0])
	}
	return results
}

// complexULPs returns the larger error of the two parts. Unless it is strict, a part's
// error is measured in the last place of the modulus if that is coarser.
func complexULPs(dtype tensor.DType, got complex128, want bigComplex, strict bool) (worst float64) {
	for i, part := range []*big.Float{want.re, want.im} {
		x, digits := []float64{real(got), imag(got)}[i], 53
		e := ulps(x, part)
		if dtype == tensor.Complex64 {
			e, digits = ulps(float32(x), part), 24
		}
		if modulus := want.modulus(); !strict && math.Abs(x) <= math.MaxFloat64 && modulus.Sign() > 0 {
			relative, _ := ratio(sum(exact(x), minus(part)), modulus).Float64()
			e = min(e, math.Ldexp(math.Abs(relative), digits-1))
		}
		worst = max(worst, e)
	}
	return worst
}

func complexSamples() int {
	if testing.Short() {
		return *samples / 12
	}
	return *samples
}

func TestComplexAccuracy(t *testing.T) {
	for f, oracle := range complexOracles {
		rng := rand.New(rand.NewPCG(2, uint64(f)))
		for _, dtype := range complexDTypes {
			for range complexSamples() {
				z := trial.Extreme(rng, dtype)
				if z == 0 || z == -1 {
					continue
				}
				// In these, the smaller part may cancel or pass through the subnormals.
				want, strict := oracle(z), !slices.Contains([]device.Func{device.Expm1, device.Log, device.Log1p, device.Rsqrt}, f)
				for _, got := range applyComplex(t, f, dtype, z, 0) {
					if e := complexULPs(dtype, got, want, strict); !(e <= 8) {
						t.Fatalf("%v%v in %v is %v, which is %.3g ulp from %.17g", f, z, dtype, got, e, []*big.Float{want.re, want.im})
					}
				}
			}
		}
	}
}

func TestComplexQuotientsAndModuli(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, dtype := range complexDTypes {
		for range 8 * complexSamples() {
			z, w := trial.Extreme(rng, dtype), trial.Extreme(rng, dtype)
			if w == 0 {
				continue
			}
			for f, want := range map[device.Func]bigComplex{device.Div: exactComplex(z).div(exactComplex(w)), device.Abs: {exactComplex(z).modulus(), exact(0)}} {
				for _, got := range applyComplex(t, f, dtype, z, w) {
					if e := complexULPs(dtype, got, want, false); !(e <= 4) {
						t.Fatalf("%v of %v and %v in %v is %v, which is %.3g ulp off", f, z, w, dtype, got, e)
					}
				}
			}
		}
	}
}

func TestComplexPowers(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, dtype := range complexDTypes {
		for range 2 * complexSamples() {
			z, w := trial.Extreme(rng, dtype), trial.Exponent(rng)
			if z == 0 {
				continue
			}
			// The rounding of w*log(z) is magnified.
			l := exactComplex(z).log()
			size, _ := l.modulus().Float64()
			want, limit := exactPow(z, w), 4*(1+cmplx.Abs(w)*(1+size))
			if modulus, _ := want.modulus().Float64(); modulus > math.MaxFloat64/2 || dtype == tensor.Complex64 && modulus > math.MaxFloat32 {
				// A part that cancels has no digits to check.
				if got := applyComplex(t, device.Pow, dtype, z, w)[0]; !(cmplx.Abs(got) > math.MaxFloat32/2) {
					t.Fatalf("%v to the %v in %v is only %v", z, w, dtype, got)
				}
				continue
			}
			for _, got := range applyComplex(t, device.Pow, dtype, z, w) {
				if e := complexULPs(dtype, got, want, false); !(e <= limit) {
					t.Fatalf("%v to the %v in %v is %v, which is %.3g ulp off", z, w, dtype, got, e)
				}
			}
		}
	}
}

func TestRealPowers(t *testing.T) {
	for _, c := range [][2]float64{{1 + 1e-12, 1e12}, {1 - 1e-9, 3e10}, {-1 - 1e-9, 1e10 + 1}, {1e-310, 0.25}, {5e-324, -0.75}} {
		if e := ulps(pow(c[0], c[1]), exactPow(complex(c[0], 0), complex(c[1], 0)).re); !(e <= 128) {
			t.Errorf("%v to the %v is %.3g ulp off", c[0], c[1], e)
		}
	}
}

// BenchmarkComplex times the functions that have no assembly, at ordinary magnitudes.
func BenchmarkComplex(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 2))
	var x, y [512]complex128
	for i := range x {
		x[i] = complex(2*rng.NormFloat64(), 2*rng.NormFloat64())
	}
	for _, f := range []device.Func{device.Pow, device.Sign, device.Exp, device.Expm1, device.Log, device.Log1p, device.Sin, device.Tanh, device.Sqrt, device.Rsqrt} {
		b.Run(f.String(), func(b *testing.B) {
			for loop := (signature{f, tensor.Complex128, tensor.Complex128}).portable(); b.Loop(); {
				if err := loop(unsafe.Pointer(&y), unsafe.Pointer(&x), unsafe.Pointer(&x), nil, len(x)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
