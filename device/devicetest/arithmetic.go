package devicetest

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/internal/trial"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// randomProduct returns case i of a series, which has empty axes and some products of matrices.
func randomProduct(rng *rand.Rand, dtype tensor.DType, i int) trial.Case {
	work := 40 << (i % 8)
	if i%30 == 0 && !testing.Short() {
		work = 1 << 18
	}
	c := trial.Random(rng, dtype, work, 2)
	switch i % 10 {
	case 3:
		c.Summed = append(c.Summed, dotgeneral.Axis{A: 1, B: 1})
	case 5:
		m, n, k := 1+rng.IntN(70), 1+rng.IntN(15), 1+rng.IntN(20)
		c.Kept, c.Summed = []dotgeneral.Axis{{Size: m, A: 1, C: 1}, {Size: n, B: k, C: m}}, []dotgeneral.Axis{{Size: k, A: m, B: 1}}
	case 7:
		if i%20 == 7 {
			c.Kept = append(c.Kept, dotgeneral.Axis{C: 1})
		}
	}
	return c
}

// series runs check on the kernels of a series of cases. It is skipped if the back end declines any.
func series(t *testing.T, b device.Backend, next func(i int) trial.Case, check func(trial.Case, device.Kernel) error) {
	cases, declined := 120, 0
	if testing.Short() {
		cases = 24
	}
	for i := range cases {
		c := next(i)
		k, err := c.Prepare(b)
		if errors.Is(err, errors.ErrUnsupported) {
			declined++
			continue
		} else if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		if err := check(c, k); err != nil {
			t.Fatal(err)
		}
	}
	if declined > 0 {
		t.Skipf("the back end declined %d cases of %d", declined, cases)
	}
}

func testScaled(t *testing.T, b device.Backend, dtype tensor.DType) {
	rng := rand.New(rand.NewPCG(uint64(dtype), 2))
	series(t, b, func(i int) trial.Case { return randomProduct(rng, dtype, i).Scaled(rng) }, func(c trial.Case, k device.Kernel) error {
		f := trial.NewFixture(t, rng, c)
		defer f.Free()
		return f.Check(t, k)
	})
}

func testSemiring(t *testing.T, b device.Backend, a trial.Algebra) {
	rng := rand.New(rand.NewPCG(uint64(a.DType), uint64(a.Semiring)))
	series(t, b, func(i int) trial.Case { return randomProduct(rng, a.DType, i).In(rng, a) }, func(c trial.Case, k device.Kernel) error {
		return trial.CheckSemiring(t, rng, c, k)
	})
}

func testBadArithmetic(t *testing.T, b device.Backend) {
	for name, c := range map[string]struct {
		dotgeneral.Problem
		tensor.DType
	}{
		"a complex alpha for reals":   {dotgeneral.Problem{Alpha: new(1i)}, tensor.Float64},
		"a fraction for integers":     {dotgeneral.Problem{Beta: 0.5}, tensor.Int64},
		"an infinite beta":            {dotgeneral.Problem{Beta: complex(math.Inf(1), 0)}, tensor.Float64},
		"an alpha out of range":       {dotgeneral.Problem{Alpha: new(1e60 + 0i)}, tensor.Float32},
		"an alpha in a semiring":      {dotgeneral.Problem{Semiring: dotgeneral.MaxPlus, Alpha: new(2 + 0i)}, tensor.Float64},
		"max-plus on complex numbers": {dotgeneral.Problem{Semiring: dotgeneral.MaxPlus}, tensor.Complex64},
		"a modulus of 0":              {dotgeneral.Problem{Semiring: dotgeneral.Modulo(0)}, tensor.Int64},
		"a modulus out of range":      {dotgeneral.Problem{Semiring: dotgeneral.Modulo(1<<31 + 11)}, tensor.Int32},
	} {
		if _, err := device.Dot(b, c.Problem, c.DType, c.DType, c.DType); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
