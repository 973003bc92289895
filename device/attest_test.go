package device_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// The shortest ways of two steps, or of one where that is shorter.
func ExampleDot() {
	inf := math.Inf(1)
	steps, ways := []float64{inf, 1, 4, 7}, []float64{inf, 1, 4, 7}
	kernel, err := device.Dot(cpu.Default(), dotgeneral.Problem{
		Kept:     []dotgeneral.Axis{{Size: 2, A: 1, C: 1}, {Size: 2, B: 2, C: 2}},
		Summed:   []dotgeneral.Axis{{Size: 2, A: 2, B: 1}},
		Semiring: dotgeneral.MinPlus,
		Beta:     1,
	}, tensor.Float64, tensor.Float64, tensor.Float64)
	if err != nil {
		log.Fatal(err)
	}
	err = kernel.Run(context.Background(), unsafe.Pointer(&ways[0]), []unsafe.Pointer{unsafe.Pointer(&steps[0]), unsafe.Pointer(&steps[0])})
	fmt.Println(ways, err)
	// Output: [5 1 4 5] <nil>
}

// careless validates nothing.
type careless struct{ *cpu.Backend }

func (careless) Dot(p dotgeneral.Problem, _, _, _ tensor.DType) (device.Kernel, error) {
	return loopNest(p), nil
}

// forgetful passes on only some of the fields.
type forgetful struct{ device.Backend }

func (f forgetful) Dot(p dotgeneral.Problem, dst, a, b tensor.DType) (device.Kernel, error) {
	return f.Backend.Dot(dotgeneral.Problem{Kept: p.Kept, Summed: p.Summed, Beta: 2 * p.Beta}, dst, a, b)
}

func TestIgnoredFieldsAreAnError(t *testing.T) {
	const f32, f64 = tensor.Float32, tensor.Float64
	loops := plainLoops{cpu.Default()}
	for _, p := range []dotgeneral.Problem{{}, {Alpha: new(1 + 0i)}, {Alpha: new(0i)}, {Beta: 1}, {Semiring: dotgeneral.MaxPlus}} {
		var want error
		if p.Factor() == 0 || p.Beta != 0 || p.Semiring != dotgeneral.Ordinary {
			want = errors.ErrUnsupported
		}
		for _, b := range []device.Backend{loops, careless{cpu.Default()}, forgetful{cpu.Default()}} {
			if _, err := device.Dot(b, p, f64, f64, f64); !errors.Is(err, want) {
				t.Errorf("%T on %+v: got %v, want %v", b, p, err, want)
			}
		}
		if _, err := loops.Dot(p, f64, f64, f64); !errors.Is(err, want) {
			t.Errorf("the method on %+v: got %v, want %v", p, err, want)
		}
		if _, err := device.Dot(loops, p, f32, f32, f32); err != nil {
			t.Errorf("what is passed on to the CPU, %+v: %v", p, err)
		}
	}
}
