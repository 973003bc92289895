// Package timing reads benchmark cases and times them.
package timing

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/jsonfile"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

const (
	minSamples = 3
	minSample  = time.Millisecond
	minTotal   = 200 * time.Millisecond
)

// Case is a contraction to time.
type Case struct {
	Name     string  `json:"name"`
	Expr     *string `json:"format_string"`
	Shapes   [][]int `json:"shapes"`
	DType    string  `json:"dtype"`
	Path     [][]int `json:"path"`
	Semiring string  `json:"semiring"`
}

// resultVersion is the version of the JSON of a Result.
const resultVersion = 1

// Result is what was measured.
type Result struct {
	Version      int     `json:"version"`
	Name         string  `json:"name"`
	DType        string  `json:"dtype"`
	Semiring     string  `json:"semiring,omitempty"`
	Seconds      float64 `json:"seconds"`
	PlanSeconds  float64 `json:"plan_seconds"`
	MultiplyAdds float64 `json:"multiply_adds"`
}

// Parse returns the cases in a file of JSON lines.
func Parse(text []byte) ([]Case, error) {
	var cases []Case
	var number int
	for line := range bytes.Lines(text) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		c := Case{Name: fmt.Sprintf("line %d", number)}
		if err := jsonfile.DecodeLine(line, number, &c); err != nil {
			return nil, err
		}
		err := jsonfile.CheckSpelling(line, "format_string", "shapes", "dtype", "path", "semiring")
		if err == nil && (c.Expr == nil || c.Shapes == nil) {
			err = errors.New(`"format_string" or "shapes" is missing`)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d is not one whole case: %w", number, err)
		}
		cases = append(cases, c)
	}
	return cases, nil
}

// Time measures the case on column-major operands that are uniform in (-1, 1), or for
// max-times in (0, 1).
// With a path or a semiring it times Plan.Run, and otherwise einsum.Contract. Either makes a
// new result on every call.
//
// If memory is not nil, the case runs on that device. The operands are there before
// the clock starts, and it stops only when the device has finished.
func (c Case) Time(memory device.Memory) (Result, error) {
	semiring, err := dotgeneral.ParseSemiring(cmp.Or(c.Semiring, dotgeneral.Ordinary.String()))
	if err != nil {
		return Result{}, err
	}
	usual := tensor.Float64
	if semiring.Modulus() > 0 {
		usual = tensor.Int64
	}
	dtype, err := tensor.ParseDType(cmp.Or(c.DType, usual.String()))
	if err != nil {
		return Result{}, err
	}
	specs := make([]tensor.Spec, len(c.Shapes))
	for i, shape := range c.Shapes {
		specs[i] = tensor.Spec{DType: dtype, Shape: shape}
	}
	// What the last case left behind is not this one's to collect.
	runtime.GC()

	ctx, start := context.Background(), time.Now()
	expr, err := einsum.Parse(*c.Expr)
	if err != nil {
		return Result{}, err
	}
	plan, err := einsum.NewPlan(ctx, expr, specs, einsum.Options{Path: pathopt.Path(c.Path), Semiring: semiring, Backend: memory})
	if err != nil {
		return Result{}, err
	}
	r := Result{Version: resultVersion, Name: c.Name, DType: dtype.String(), Semiring: c.Semiring, PlanSeconds: time.Since(start).Seconds(), MultiplyAdds: math.Round(math.Exp2(plan.Tree().Log2Flops()))}

	operands := make([]*tensor.Tensor, len(specs))
	for i, spec := range specs {
		if operands[i], err = random(semiring, spec, uint64(i)); err == nil {
			operands[i], err = device.Upload(memory, operands[i])
		}
		if err != nil {
			return Result{}, err
		}
	}
	call := func() (*tensor.Tensor, error) { return einsum.Contract(*c.Expr, operands...) }
	if c.Path != nil || semiring != dotgeneral.Ordinary {
		call = func() (*tensor.Tensor, error) { return plan.Run(ctx, operands...) }
	}
	wait := func() error { return nil }
	if memory != nil {
		wait = memory.Synchronize
	}
	r.Seconds, err = fastest(call, wait)
	for _, t := range operands {
		err = cmp.Or(err, t.Free())
	}
	return r, err
}

// random returns an operand whose elements are numbers of the semiring.
func random(s dotgeneral.Semiring, spec tensor.Spec, seed uint64) (*tensor.Tensor, error) {
	t, err := tensor.Random(spec.DType, seed, spec.Shape...)
	switch {
	case err != nil || s != dotgeneral.MaxTimes:
		return t, err
	case spec.DType == tensor.Float32:
		return t, dropSigns[float32](t)
	}
	return t, dropSigns[float64](t)
}

func dropSigns[T float32 | float64](t *tensor.Tensor) error {
	dense, err := tensor.As[T](t)
	if err != nil {
		return err
	}
	values := dense.ColMajor()
	for i, x := range values {
		values[i] = max(x, -x)
	}
	return nil
}

// fastest returns the least time for a call, after one to warm up. Calls are
// batched until a sample is long enough for the clock.
func fastest(call func() (*tensor.Tensor, error), wait func() error) (seconds float64, err error) {
	sample := func(calls int) error {
		for range calls {
			result, err := call()
			if err == nil {
				err = result.Free()
			}
			if err != nil {
				return err
			}
		}
		return wait()
	}
	if err := sample(1); err != nil {
		return 0, err
	}
	seconds = math.Inf(1)
	for samples, batch, begun := 0, 1, time.Now(); samples < minSamples || time.Since(begun) < minTotal; {
		start := time.Now()
		if err := sample(batch); err != nil {
			return 0, err
		}
		if took := time.Since(start); took < minSample {
			batch *= 2
		} else {
			seconds = min(seconds, took.Seconds()/float64(batch))
			samples++
		}
	}
	return seconds, nil
}
