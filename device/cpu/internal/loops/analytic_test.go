package loops

import (
	"flag"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/tensor"
)

var samples = flag.Int("samples", 1200, "how many random arguments of each kind TestAccuracy tries")

// apply returns f of each element, computed in place.
func apply[T float](t *testing.T, set *kernel.Set, f device.Func, dtype tensor.DType, x []float64) []T {
	y := make([]T, len(x))
	for i := range x {
		y[i] = T(x[i])
	}
	p := unsafe.Pointer(&y[0])
	if err := Find(set, f, dtype, dtype)(p, p, p, p, len(y)); err != nil {
		t.Fatal(err)
	}
	return y
}

// arguments returns finite numbers of type T, at which the functions are hard or change method.
func arguments[T float](f device.Func) (all []float64) {
	add := func(x float64) {
		if x = float64(T(x)); !math.IsInf(x, 0) && !math.IsNaN(x) && (f != device.Log || x > 0) && (f != device.Log1p || x > -1) {
			all = append(all, x)
		}
	}
	around := func(x float64) {
		for step := -2.0; step <= 2; step++ {
			add(x * (1 + step*0x1p-53))
			add(-x * (1 + step*0x1p-53))
			add(x * (1 + step*0x1p-24))
			add(-x * (1 + step*0x1p-24))
		}
	}
	for _, x := range []float64{
		0, 1, math.Sqrt2, math.Sqrt2 / 2, math.Pi / 4, math.Ln2 / 4, math.Ln2 / 2, 0.625, 10, 20, 1 << 24, 700, 709.5,
		math.SmallestNonzeroFloat32, 0x1p-126, math.MaxFloat32, 126 * math.Ln2, 128 * math.Ln2, 150 * math.Ln2,
		math.SmallestNonzeroFloat64, 0x1p-1022, math.MaxFloat64, 1022 * math.Ln2, 1024 * math.Ln2, 1075 * math.Ln2,
		// These are very close to multiples of π/2.
		6381956970095103 * 0x1p797, 16367173 * 0x1p72, 29 * math.Pi / 2, 204551 * math.Pi / 2, 9206271 * math.Pi / 2,
	} {
		around(x)
	}
	rng, n := rand.New(rand.NewPCG(1, uint64(f))), *samples
	if testing.Short() {
		n /= 10
	}
	for range n {
		add(math.Float64frombits(rng.Uint64()))
		add(float64(math.Float32frombits(rng.Uint32())))
		add(math.Float64frombits(rng.Uint64() >> (11 + rng.IntN(50))))
		add(math.Ldexp(rng.NormFloat64(), rng.IntN(40)-12))
		add(1 + math.Ldexp(rng.NormFloat64(), -rng.IntN(30)))
		add(float64(rng.IntN(2<<rng.IntN(30))) * math.Pi / 2)
		for _, bound := range []float64{0.5, 2, 8, 110, 760} {
			add(bound * (2*rng.Float64() - 1))
		}
	}
	return all
}

func testAccuracy[T float](t *testing.T, f device.Func, dtype tensor.DType) {
	t.Run(f.String()+"/"+dtype.String(), func(t *testing.T) {
		t.Parallel()
		x := arguments[T](f)
		want := make([]*big.Float, len(x))
		for i := range x {
			want[i] = oracles[f](x[i])
		}
		for _, set := range kernel.Supported() {
			var worst, at float64
			for i, y := range apply[T](t, set, f, dtype, x) {
				if e := ulps(y, want[i]); e > worst {
					worst, at = e, x[i]
				}
			}
			t.Logf("%v of %v on %s: %.2f ulp at %v", f, dtype, set.Name, worst, at)
			if worst > 2 {
				t.Fail()
			}
		}
	})
}

func TestAccuracy(t *testing.T) {
	for f := range oracles {
		testAccuracy[float32](t, f, tensor.Float32)
		testAccuracy[float64](t, f, tensor.Float64)
	}
}

func identical(x, y float64) bool {
	return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
}

func TestExactValues(t *testing.T) {
	nan, inf, minusZero := math.NaN(), math.Inf(1), math.Copysign(0, -1)
	const tiny, huge = math.SmallestNonzeroFloat32, math.MaxFloat32
	for f, pairs := range map[device.Func][][2]float64{
		device.Exp:   {{nan, nan}, {inf, inf}, {-inf, 0}, {0, 1}, {minusZero, 1}, {huge, inf}, {-huge, 0}, {710, inf}, {-746, 0}, {tiny, 1}},
		device.Log:   {{nan, nan}, {inf, inf}, {-inf, nan}, {0, -inf}, {minusZero, -inf}, {-tiny, nan}, {-1, nan}, {1, 0}},
		device.Expm1: {{nan, nan}, {inf, inf}, {-inf, -1}, {0, 0}, {minusZero, minusZero}, {710, inf}, {-huge, -1}, {-tiny, -tiny}},
		device.Log1p: {{nan, nan}, {inf, inf}, {-inf, nan}, {0, 0}, {minusZero, minusZero}, {-1, -inf}, {-2, nan}, {-tiny, -tiny}},
		device.Tanh:  {{nan, nan}, {inf, 1}, {-inf, -1}, {0, 0}, {minusZero, minusZero}, {huge, 1}, {-20, -1}, {-tiny, -tiny}},
		device.Sin:   {{nan, nan}, {inf, nan}, {-inf, nan}, {0, 0}, {minusZero, minusZero}, {-tiny, -tiny}, {math.Pi / 2, 1}},
		device.Cos:   {{nan, nan}, {inf, nan}, {-inf, nan}, {0, 1}, {minusZero, 1}, {tiny, 1}, {math.Pi, -1}},
	} {
		x := make([]float64, 95) // enough for every speed of a loop
		for i := range x {
			x[i] = pairs[i%len(pairs)][0]
		}
		for _, set := range kernel.Supported() {
			singles, doubles := apply[float32](t, set, f, tensor.Float32, x), apply[float64](t, set, f, tensor.Float64, x)
			for i := range x {
				if want := pairs[i%len(pairs)][1]; !identical(float64(singles[i]), want) || !identical(doubles[i], want) {
					t.Errorf("%s: %v(%v) gives %v and %v at place %d, want %v", set.Name, f, x[i], singles[i], doubles[i], i, want)
				}
			}
		}
	}
}
