// Package suite has the programs on which exported modules are compared with the engine.
package suite

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"os"
	"slices"
	"testing"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

type value = *graph.Value

// DTypes lists the built-in dtypes.
var DTypes = []tensor.DType{tensor.Bool, tensor.Int32, tensor.Int64, tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128}

var inexact = DTypes[3:]

// Python returns an interpreter that has jaxlib. Without one it skips the test, which
// .ci/stablehlo takes for a failure.
func Python(t *testing.T) string {
	python := os.Getenv("TFX_JAX_PYTHON")
	if python == "" {
		t.Skip("set TFX_JAX_PYTHON to an interpreter that has JAX, or run .ci/stablehlo")
	}
	return python
}

// accuracy says how floating-point results are compared.
type accuracy int

const (
	normwise    accuracy = iota // to rounding errors of the largest element
	elementwise                 // to rounding errors of each element
	exact                       // with the signs of zeros
)

// Case is a program and its inputs.
type Case struct {
	Name     string
	accuracy accuracy
	build    func(*builder)
}

// All returns every case, with n random ones of each kind.
func All(n int) []Case {
	return slices.Concat(elementwiseCases(), shapeCases(), controlCases(), einsumCases(), randomCases(n))
}

// builder collects the inputs and outputs of a case.
type builder struct {
	symbolic bool // whether the next inputs hide their sizes
	bindings []engine.Binding
	outputs  []value
	failure  error // that the program is to end in
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func (b *builder) input(t *tensor.Tensor) value {
	v := graph.Input(t.DType(), t.Shape()...)
	if b.symbolic {
		v = graph.SymbolicInput(t.DType(), t.Rank())
	}
	b.bindings = append(b.bindings, engine.Bind(v, t))
	return v
}

func (b *builder) random(dtype tensor.DType, shape ...int) value {
	return b.input(must(tensor.Random(dtype, uint64(len(b.bindings)), shape...)))
}

func (b *builder) output(values ...value) { b.outputs = append(b.outputs, values...) }

// Runner runs a program somewhere else than on the engine.
type Runner func(ctx context.Context, p *engine.Program, bindings ...engine.Binding) ([]*tensor.Tensor, error)

// Compile returns the case's program, its bindings, and the error that a run is to match.
func (c Case) Compile(t *testing.T) (p *engine.Program, bindings []engine.Binding, failure error) {
	t.Helper()
	var b builder
	c.build(&b)
	p, err := engine.Compile(b.outputs...)
	if err != nil {
		t.Fatal(err)
	}
	return p, b.bindings, b.failure
}

// Check compares run with the engine.
func (c Case) Check(t *testing.T, run Runner) {
	p, bindings, failure := c.Compile(t)
	want, err := engine.New(engine.Options{}).Run(t.Context(), p, bindings...)
	if !errors.Is(err, failure) {
		t.Fatalf("the engine gave the error %v, want %v", err, failure)
	}
	got, err := run(t.Context(), p, bindings...)
	if !errors.Is(err, failure) {
		t.Fatalf("got the error %v, want %v", err, failure)
	}
	if len(got) != len(want) {
		t.Fatalf("got %d outputs, want %d", len(got), len(want))
	}
	for i := range want {
		if err := c.accuracy.compare(got[i], want[i]); err != nil {
			t.Errorf("output %d, %v: %v", i, want[i].Spec(), err)
		}
	}
}

func (a accuracy) compare(got, want *tensor.Tensor) error {
	if got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) {
		return fmt.Errorf("got %v", got.Spec())
	}
	var tolerance, scale float64
	if a != exact {
		tolerance = map[tensor.DType]float64{tensor.Float32: 2e-5, tensor.Float64: 1e-12}[want.DType().Real()]
	}
	if a == normwise {
		for x := range want.Values() {
			if z, ok := widen(x); ok && isFinite(z) {
				scale = max(scale, cmplx.Abs(z))
			}
		}
	}
	var wrong []error
	for index, y := range want.All() {
		if x := must(got.At(index...)); !agree(x, y, tolerance, scale) && len(wrong) < 8 {
			wrong = append(wrong, fmt.Errorf("at %v got %v, want %v", index, x, y))
		}
	}
	return errors.Join(wrong...)
}

func widen(x any) (_ complex128, isInexact bool) {
	switch x := x.(type) {
	case float32:
		return complex(float64(x), 0), true
	case float64:
		return complex(x, 0), true
	case complex64:
		return complex128(x), true
	case complex128:
		return x, true
	}
	return 0, false
}

func isFinite(z complex128) bool { return !cmplx.IsInf(z) && !cmplx.IsNaN(z) }

func agree(got, want any, tolerance, scale float64) bool {
	x, isInexact := widen(got)
	y, _ := widen(want)
	_, is64 := want.(complex64)
	_, is128 := want.(complex128)
	same := func(x, y float64) bool {
		return x == y && math.Signbit(x) == math.Signbit(y) || math.IsNaN(x) && math.IsNaN(y)
	}
	switch {
	case !isInexact:
		return got == want
	case tolerance == 0:
		return same(real(x), real(y)) && same(imag(x), imag(y))
	case isFinite(y):
		return cmplx.Abs(x-y) <= max(cmplx.Abs(y*complex(tolerance, 0)), tolerance*scale)
	case is64 || is128:
		// Which part is Inf and which NaN is not defined.
		return !isFinite(x)
	}
	return same(real(x), real(y))
}
