// Package residencytest checks the whole module on a back end that has memory of its
// own. Results must match the CPU's, only scalars may cross unasked, nothing may wait
// that need not, and no memory may be lost.
package residencytest

import (
	"errors"
	"math/cmplx"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

const f64 = tensor.Float64

// Run runs the suite. The device needs 8 MiB.
func Run(t *testing.T, m device.Memory) {
	run := func(name string, test func(suite)) {
		t.Run(name, func(t *testing.T) {
			s := suite{t, newMeter(m)}
			test(s)
			strided.Collect()
			if s.check(m.Synchronize()); s.gpu.tensors() > 0 {
				t.Errorf("%d allocations outlive their tensors", s.gpu.tensors())
			}
		})
	}
	run("Transfer", suite.transfer)
	run("HostAccess", suite.hostAccess)
	run("Mixing", suite.mixing)
	run("Free", suite.free)
	run("Collect", suite.collect)
	run("Contract", suite.contract)
	run("Arena", suite.arena)
	run("Sliced", suite.sliced)
	run("Scaled", suite.scaled)
	run("Fit", suite.fit)
	run("Constants", suite.constants)
	run("Unsupported", suite.unsupported)
	for _, c := range functions {
		run(c.name, c.test)
	}
}

type suite struct {
	*testing.T
	gpu *meter
}

func (s suite) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) must(t *tensor.Tensor, err error) *tensor.Tensor {
	s.Helper()
	s.check(err)
	return t
}

func (s suite) refused(what string, err error) {
	s.Helper()
	if !errors.Is(err, tensor.ErrDevice) {
		s.Errorf("%s: got error %v, want ErrDevice", what, err)
	}
}

func second[T any](_ T, err error) error { return err }

// random returns host tensors of the given shapes.
func (s suite) random(dtype tensor.DType, shapes ...[]int) (tensors []*tensor.Tensor) {
	for i, shape := range shapes {
		tensors = append(tensors, s.must(tensor.Random(dtype, uint64(i+1), shape...)))
	}
	return tensors
}

func (s suite) upload(tensors ...*tensor.Tensor) []*tensor.Tensor {
	return lists.Map(tensors, func(t *tensor.Tensor) *tensor.Tensor {
		t = s.must(device.Upload(s.gpu, t))
		s.gpu.locked(func() { delete(s.gpu.constants, uintptr((*strided.Array)(t).Address())) })
		return t
	})
}

// stays fails unless f moves only scalars, and waits for exactly that many of them, or
// for any number if waits is negative.
func (s suite) stays(waits int, f func()) {
	s.Helper()
	seen, _ := s.gpu.during(f)
	if seen.tensorsUp+seen.tensorsDown+seen.synchronizations > 0 || waits >= 0 && seen.scalarsDown != waits {
		s.Errorf("the traffic was %+v, want only scalars, and %d of them down", seen, waits)
	}
}

// same fails unless got is on the device and equals want, up to rounding.
func (s suite) same(got, want *tensor.Tensor) {
	s.Helper()
	if device.Of(got) != device.Backend(s.gpu) || got.Spec().String() != want.Spec().String() {
		s.Fatalf("got %v of spec %v, want %v on the device", got, got.Spec(), want.Spec())
	}
	elements := func(t *tensor.Tensor) []complex128 {
		typed, err := tensor.As[complex128](s.must(t.Cast(tensor.Complex128)))
		s.check(err)
		return typed.ColMajor()
	}
	wanted, tolerance, largest := elements(want), 1e-11, 0.0
	if want.DType().Real() == tensor.Float32 {
		tolerance = 1e-4
	}
	for _, x := range wanted {
		largest = max(largest, cmplx.Abs(x))
	}
	for i, x := range elements(s.must(device.Download(got))) {
		if !(cmplx.Abs(x-wanted[i]) <= tolerance*largest) {
			s.Fatalf("element %d of %v is %v, want %v", i, want.Spec(), x, wanted[i])
		}
	}
}
