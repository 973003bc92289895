// Package standin lets tests watch and steer the stand-in for NVIDIA's libraries, whose
// source is in testdata. The script .ci/standin builds it and runs a command on it.
package standin

import (
	"os"
	"testing"
)

// variable says what the tests run on: "standin", "gpu", or nothing, which skips them.
const variable = "TFX_TEST_CUDA"

// Active reports whether the tests run on the stand-in.
func Active() bool { return os.Getenv(variable) == "standin" }

// NeedDevice skips the test unless it was promised a GPU or the stand-in.
func NeedDevice(tb testing.TB) {
	if os.Getenv(variable) == "" {
		tb.Skipf("%s is not set: see docs/guides/gpu.md", variable)
	}
}

// Need skips the test unless it was promised the stand-in.
func Need(tb testing.TB) {
	if !Active() {
		tb.Skip("needs the stand-in: see docs/guides/gpu.md")
	}
}

// Setting is a number in the stand-in. No other goroutine may be using the stand-in
// when it is read or set.
type Setting string

// What the stand-in counts.
const (
	Violations   Setting = "violations" // broken rules
	Contexts     Setting = "contexts"   // retained and not released
	Pushed       Setting = "pushed"     // contexts left current on a thread
	Programs     Setting = "programs"   // of NVRTC, not destroyed
	Waits        Setting = "waits"
	Allocations  Setting = "allocations"
	Compilations Setting = "compilations"
	Launches     Setting = "launches"
	Products     Setting = "products" // calls of cuBLAS
)

// What steers it.
const (
	Devices    Setting = "devices"
	Version    Setting = "version"
	Capability Setting = "capability"
	Memory     Setting = "memory"
	Integrated Setting = "integrated" // if not 0, the GPUs say that they share the host's memory
	Cached     Setting = "cached"     // bytes that count as used, and can be allocated all the same
	Scratch    Setting = "scratch"    // bytes that cuBLAS needs to find free
	Fail       Setting = "fail"       // counts calls down, and fails the one that reaches 0
	Ends       Setting = "ends"       // if not 0, a launch runs only so many blocks at each end
	Quiet      Setting = "quiet"      // if not 0, violations are not printed
)

// Get returns the number.
func (s Setting) Get() int { return *s.address() }

// Set changes the number until the test ends.
func (s Setting) Set(tb testing.TB, value int) {
	old := s.Get()
	tb.Cleanup(func() { *s.address() = old })
	*s.address() = value
}

// Counter returns a function that gives how much the number has grown since.
func (s Setting) Counter() func() int {
	start := s.Get()
	return func() int { return s.Get() - start }
}

// Expect lets the test break rules, and returns a function that counts them.
func Expect(tb testing.TB) func() int {
	Quiet.Set(tb, 1)
	Violations.Set(tb, 0)
	return Violations.Counter()
}
