package plan

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cuda/internal/driver"
	"github.com/tfx/tfx/device/internal/trial"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// everyFunction returns a Map that applies all that take dtype, and every cast of it.
func everyFunction(dtype tensor.DType) device.Map {
	m := device.Map{Shape: []int{9}, Strides: []int{1}}
	for _, t := range []tensor.DType{tensor.Bool, dtype, dtype} {
		m.Operands = append(m.Operands, device.Operand{DType: t, Strides: []int{1}})
	}
	apply := func(f device.Func, result tensor.DType, args ...int) int {
		m.Terms = append(m.Terms, device.Term{Func: f, DType: result, Args: args})
		return len(m.Operands) + len(m.Terms) - 1
	}
	// Each value feeds the next, so that the compiler can drop none.
	last := 1
	for f := device.Add; f < device.Cast; f++ {
		args := []int{last}
		if f <= device.LessEqual {
			args = []int{last, 2}
		} else if f == device.Select {
			args = []int{0, last, 2}
		}
		if result := f.Result(dtype); result != 0 {
			last = apply(device.Add, dtype, last, apply(device.Cast, dtype, apply(f, result, args...)))
		}
	}
	for _, to := range trial.DTypes {
		last = apply(device.Add, dtype, last, apply(device.Cast, dtype, apply(device.Cast, to, last)))
	}
	return m
}

// sources returns each kind of kernel in each dtype, half of them with 64-bit indices.
func sources(t *testing.T) map[Source]bool {
	all := map[Source]bool{}
	add := func(p *Plan, err error) {
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range p.Steps {
			all[step.Source] = true
		}
	}
	for i, dtype := range trial.DTypes {
		if testing.Short() && dtype != f64 && dtype != tensor.Complex64 && dtype != tensor.Int32 {
			continue
		}
		p := Planner{Processors: 132, Route: Tiled, Wide: i%2 == 0}
		add(p.Map(everyFunction(dtype)))
		add(p.Sum([]dotgeneral.Axis{{Size: 99, A: 1, C: 99}, {Size: 99, A: 99, C: 1}}, nil, dtype, dtype))
		add(p.Sum([]dotgeneral.Axis{{Size: 9, C: 1}}, []dotgeneral.Axis{{}}, dtype, dtype))
		add(p.Dot(matrices(9999, 9999, 99), dtype, dtype, dtype))
		add(p.Dot(matrices(999999, 9, 9), dtype, tensor.Bool, dtype))
		p.Route = Direct
		add(p.Dot(matrices(9, 9, 9), dtype, dtype, dtype))
		if f := device.Max + device.Func(i%2); !dtype.IsComplex() {
			add(p.Map(device.Map{
				Shape: []int{9}, Strides: []int{0}, Reduce: f, Reduced: []int{0}, Operands: []device.Operand{{DType: dtype, Strides: []int{1}}},
			}))
		}
	}
	for i, a := range trial.Algebras {
		p, problem := Planner{Processors: 132, Route: []Route{Tiled, Direct}[i%2]}, matrices(99, 99, 99)
		problem.Semiring, problem.Beta = a.Semiring, 1
		add(p.Dot(problem, a.DType, a.DType, a.DType))
	}
	for _, dtype := range []tensor.DType{tensor.Int64, f64, tensor.Complex64} {
		problem := matrices(99, 99, 99)
		problem.Alpha, problem.Beta = new(2+0i), 3
		add(Planner{Processors: 132, Route: Tiled}.Dot(problem, dtype, dtype, dtype))
	}
	return all
}

// TestNVRTC needs the real library, whose major version TFX_TEST_NVRTC gives, and no GPU.
func TestNVRTC(t *testing.T) {
	major, err := strconv.Atoi(os.Getenv("TFX_TEST_NVRTC"))
	if err != nil {
		t.Skip("TFX_TEST_NVRTC is not set: see docs/guides/gpu.md")
	}
	compiler := func(capability int) *driver.Compiler {
		c, err := driver.NewCompiler(driver.Device{Version: 1000 * major, Major: capability / 10, Minor: capability % 10})
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	// The oldest GPU of that release, Hopper, and one of the future, which gets PTX.
	oldest, hopper, future := compiler(map[int]int{12: 70, 13: 75}[major]), compiler(90), compiler(990)
	compile := func(c *driver.Compiler, s Source, mark string) {
		t.Run(s.Kind, func(t *testing.T) {
			t.Parallel()
			if image, err := c.Compile(s.Text()); err != nil || !bytes.Contains(image, []byte(mark)) {
				t.Errorf("%+v gave %d bytes and %v", s, len(image), err)
			}
		})
	}
	kinds := map[string]bool{}
	for s := range sources(t) {
		compile(hopper, s, "\x7fELF")
		if !kinds[s.Kind] && !strings.Contains(s.definitions, "op_pow") {
			kinds[s.Kind] = true
			compile(oldest, s, "\x7fELF")
			compile(future, s, ".entry "+Entry)
		}
	}
	if len(kinds) != 4 {
		t.Errorf("compiled only %v", kinds)
	}
	if _, err := hopper.Compile("misspelt x;"); err == nil || !strings.Contains(err.Error(), `"misspelt" is undefined`) {
		t.Errorf("bad source gave %v", err)
	}
}
