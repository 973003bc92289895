package graph

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/tfx/tfx/internal/base/hook"
)

// ErrNoData is matched by the error for reading a traced value that has no data.
var ErrNoData = errors.New("graph: a traced value has no data until a program computes it; see package engine")

// Error is the failure of an operation, whether while tracing, binding or
// running. Its cause matches one of tensor's errors, such as tensor.ErrShape,
// where one fits.
type Error struct {
	Op     string
	Inputs []Meta
	// File and Line are those of the call, outside tfx, that applied the operation.
	File string
	Line int
	Err  error
}

// Error gives the position, the operation, its inputs and the cause.
func (e *Error) Error() string {
	const most = 6
	var inputs []string
	for _, m := range e.Inputs[:min(len(e.Inputs), most)] {
		inputs = append(inputs, m.String())
	}
	if len(e.Inputs) > most {
		inputs = append(inputs, "...")
	}
	return fmt.Sprintf("%s:%d: %s(%s): %v", e.File, e.Line, e.Op, strings.Join(inputs, ", "), e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// kindError matches a sentinel without repeating its text.
type kindError struct{ kind, err error }

func errorf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Errorf(format, args...)}
}

func (e kindError) Error() string { return e.err.Error() }

func (e kindError) Unwrap() []error { return []error{e.kind, e.err} }

// site is the top of a call stack. It becomes a file and a line only on demand,
// since most nodes never fail.
type site []uintptr

// How many frames a site has: enough to leave the library from any of its
// operations, and enough to do so from within nested transforms.
const nodeFrames, errorFrames = 12, 256

// orHere returns s, or if that is nil the callers of its caller.
func (s site) orHere() site {
	if s != nil {
		return s
	}
	var callers [nodeFrames]uintptr
	return slices.Clone(callers[:runtime.Callers(3, callers[:])])
}

// orHereIn is orHere for a node in a trace of a jitted function, if there is one.
func (s site) orHereIn(jit *hook.Jit) site {
	if jit != nil && jit.Quiet {
		return s
	}
	return s.orHere()
}

const module = "github.com/tfx/tfx/"

// sourceRoot is the module's folder, as frames spell it.
var sourceRoot = func() string {
	_, file, _, _ := runtime.Caller(0)
	return strings.TrimSuffix(file, "graph/errors.go")
}()

func inLibrary(frame runtime.Frame) bool {
	if strings.HasSuffix(frame.File, "_test.go") {
		return false
	}
	if pkg, ours := strings.CutPrefix(frame.Function, module); ours {
		return !strings.HasPrefix(pkg, "examples/")
	}
	// A closure in an inlined function is named after the caller, so only its file tells whose it is.
	file, below := strings.CutPrefix(frame.File, sourceRoot)
	folder, _, _ := strings.Cut(file, "/")
	return strings.HasPrefix(frame.Function, "slices.") ||
		below && slices.Contains([]string{"ad", "einsum", "graph", "internal", "linalg", "network"}, folder)
}

// position returns the innermost frame that is not in the library, if there is one.
func (s site) position() (file string, line int, ok bool) {
	for frames, more := runtime.CallersFrames(s), len(s) > 0; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !inLibrary(frame) {
			return frame.File, frame.Line, true
		}
	}
	return "?", 0, false
}

// error returns a failure at s, or if that shows no line at the caller's.
func (s site) error(op string, in []Meta, cause error) *Error {
	e := &Error{Op: op, Err: cause}
	for _, m := range in {
		e.Inputs = append(e.Inputs, m.clone())
	}
	var ok bool
	if e.File, e.Line, ok = s.position(); !ok {
		here := make(site, errorFrames)
		e.File, e.Line, _ = here[:runtime.Callers(2, here)].position()
	}
	return e
}

// fail returns a Value that carries a failure at the caller's line.
func fail(op string, in []Meta, cause error) *Value {
	return &Value{err: site(nil).error(op, in, cause)}
}
