// Package devicetest is the conformance suite for implementations of device.Backend.
package devicetest

import (
	"context"
	"errors"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/internal/trial"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// TestBackend compares seeded random contractions, sums and maps, in every dtype
// and layout, with plain loops. It also checks whichever of device.Memory and
// device.Factorizer the back end implements. The tests of a semiring, or of alpha
// and beta, are skipped if the back end declines those with errors.ErrUnsupported.
//
// On the host, an access outside a tensor is a failure or a crash. On a device, each
// tensor lies between bytes that read as NaN and must not change.
func TestBackend(t *testing.T, b device.Backend) {
	if f, ok := b.(device.Factorizer); ok {
		for _, dtype := range trial.DTypes[3:] {
			t.Run("Factorize/"+dtype.String(), func(t *testing.T) { testFactorizer(t, f, dtype) })
		}
	}
	if m, ok := b.(device.Memory); ok {
		t.Run("Memory", func(t *testing.T) { testMemory(t, m) })
		b = mirror{m}
	}
	for _, dtype := range trial.DTypes {
		t.Run(dtype.String(), func(t *testing.T) { testRandom(t, b, dtype) })
		t.Run("Scaled/"+dtype.String(), func(t *testing.T) { testScaled(t, b, dtype) })
	}
	for _, a := range trial.Algebras {
		t.Run(a.String(), func(t *testing.T) { testSemiring(t, b, a) })
	}
	t.Run("BadArithmetic", func(t *testing.T) { testBadArithmetic(t, b) })
	t.Run("Map", func(t *testing.T) { testRandomMaps(t, b) })
	t.Run("BadMap", func(t *testing.T) { testBadMaps(t, b) })
	t.Run("NaN", func(t *testing.T) { testNaN(t, b) })
	t.Run("Cancel", func(t *testing.T) { testCancel(t, b) })
	t.Run("Refuse", func(t *testing.T) { testRefuse(t, b) })
}

func testRandom(t *testing.T, b device.Backend, dtype tensor.DType) {
	rng := rand.New(rand.NewPCG(uint64(dtype), 1))
	for i := range 240 {
		work, operands := 40<<(i%8), 2
		if i%3 == 0 {
			operands = 1
		}
		if i%40 < 2 && !testing.Short() {
			work = 1 << 19
		}
		c := trial.Random(rng, dtype, work, operands)
		if axes := [][]dotgeneral.Axis{c.Kept, c.Summed}[i%2]; i%25 == 24 && len(axes) > 0 {
			axes[0].Size = 0
		}
		k, err := c.Prepare(b)
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		f := trial.NewFixture(t, rng, c)
		err = f.Check(t, k)
		f.Free()
		if err != nil {
			t.Fatal(err)
		}
	}
}

// matrices returns the product of two n by n matrices, and memory for it.
func matrices(t *testing.T, b device.Backend, dtype tensor.DType, n int) (k device.Kernel, m [3]*trial.Memory) {
	k, err := b.Dot(dotgeneral.Problem{
		Kept:   []dotgeneral.Axis{{Size: n, A: 1, C: 1}, {Size: n, B: n, C: n}},
		Summed: []dotgeneral.Axis{{Size: n, A: n, B: 1}},
	}, dtype, dtype, dtype)
	if err != nil {
		t.Fatal(err)
	}
	for i := range m {
		m[i] = trial.NewMemory(t, dtype, n*n, true)
		t.Cleanup(m[i].Free)
	}
	return k, m
}

// testNaN checks that a NaN times zero spreads to its row and no further, and
// that a NaN already in the result does not.
func testNaN(t *testing.T, b device.Backend) {
	const n, row = 37, 35
	for _, dtype := range trial.DTypes[3:] {
		k, m := matrices(t, b, dtype, n)
		m[0].Set(row+5*n, complex(math.NaN(), 0))
		for i := range n * n {
			m[2].Set(i, cmplx.NaN())
		}
		if err := k.Run(t.Context(), m[2].Pointer(), trial.Pointers(m[0], m[1])); err != nil {
			t.Fatal(err)
		}
		for i := range n * n {
			if got := m[2].At(i); cmplx.IsNaN(got) != (i%n == row) {
				t.Fatalf("%v: element (%d, %d) is %v", dtype, i%n, i/n, got)
			}
		}
	}
}

func testCancel(t *testing.T, b device.Backend) {
	k, m := matrices(t, b, tensor.Float64, 1000)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := k.Run(ctx, m[2].Pointer(), trial.Pointers(m[0], m[1])); !errors.Is(err, context.Canceled) {
		t.Errorf("got error %v from a cancelled run", err)
	}
}

func testRefuse(t *testing.T, b device.Backend) {
	const f32, f64 = tensor.Float32, tensor.Float64
	for name, c := range map[string]trial.Case{
		"narrowing sum":     {A: f64, C: f32},
		"narrowing product": {A: f32, B: tensor.Complex64, C: f32},
		"no dtype":          {},
		"negative size":     {A: f64, B: f64, C: f64, Problem: dotgeneral.Problem{Kept: []dotgeneral.Axis{{Size: -1, C: 1}}}},
		"broadcast result":  {A: f64, B: f64, C: f64, Problem: dotgeneral.Problem{Kept: []dotgeneral.Axis{{Size: 2, A: 1}}}},
	} {
		if _, err := c.Prepare(b); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
