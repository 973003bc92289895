// Package emit writes programs as StableHLO.
package emit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/tensor"
)

// format is the version of the conventions for arguments, results and failures.
const format = 1

// Module is like stablehlo.Module.
type Module struct {
	Text     string
	Failures []error
	Results  []tensor.Spec // of main
}

// Tensors returns the tensor of each input of p, or nil where only its shape is known.
func Tensors(p *engine.Program, bindings []engine.Binding) ([]*tensor.Tensor, error) {
	if p.NumOutputs() == 0 {
		return nil, errors.New("stablehlo: a Program must come from engine.Compile")
	}
	return p.View().Tensors(bindings...)
}

// Portable returns the module that stablehlo.Export describes.
func Portable(ctx context.Context, p *engine.Program, bindings []engine.Binding) (*Module, error) {
	tensors, err := Tensors(p, bindings)
	if err != nil {
		return nil, err
	}
	e, view := newEmitter(ctx), p.View()
	inputs := make([]value, len(tensors))
	for _, b := range bindings {
		arg := e.parameter(b.Tensor.Spec())
		if slot, used := view.Slot(b.Input); used {
			inputs[slot] = arg
		}
	}
	for slot, in := range p.Inputs() {
		if in.HasData {
			inputs[slot] = e.constant(tensors[slot])
		} else if tensors[slot] == nil {
			spec, _ := in.Meta.Concrete() // or Tensors would have failed
			inputs[slot] = e.parameter(spec)
		}
	}
	outputs, err := e.program(p, inputs, nil)
	if err != nil {
		return nil, err
	}
	return e.module(outputs)
}

// ColumnMajor returns the module that takes all of p's inputs, in order. The axes of its
// arguments and results are reversed, so their row-major elements are tfx's column-major ones.
func ColumnMajor(ctx context.Context, p *engine.Program, specs []tensor.Spec) (*Module, error) {
	e := newEmitter(ctx)
	outputs, err := e.program(p, lists.Map(specs, func(s tensor.Spec) value {
		return e.reverseAxes(e.parameter(tensor.Spec{DType: s.DType, Shape: Reversed(s.Shape)}))
	}), nil)
	if err != nil {
		return nil, err
	}
	return e.module(lists.Map(outputs, e.reverseAxes))
}

// Reversed returns a copy of shape, last axis first.
func Reversed(shape []int) []int {
	shape = slices.Clone(shape)
	slices.Reverse(shape)
	return shape
}

func (e *emitter) parameter(spec tensor.Spec) value {
	v := value{name: "%arg" + strconv.Itoa(len(e.params)), Spec: spec}
	e.params = append(e.params, v)
	return v
}

func (e *emitter) module(outputs []value) (*Module, error) {
	if e.err != nil {
		return nil, e.err
	}
	for _, v := range slices.Concat(e.params, outputs) {
		if v.DType.IsUserDefined() {
			return nil, fmt.Errorf("stablehlo: %w", errUserDefined(v.DType))
		}
	}
	var text strings.Builder
	if len(e.failures) > 0 {
		outputs = append(slices.Clip(outputs), e.statusOrZero())
		text.WriteString("// The last result is 0, or else the number of a failure:\n")
	}
	for i, failure := range e.failures {
		// Quoting keeps a file's name from ending the comment.
		fmt.Fprintf(&text, "// %d: %+q\n", i+1, failure.Error())
	}
	e.end("func.return", outputs)
	fmt.Fprintf(&text, "module @tfx attributes {tfx.format = %d : i32} {\n  func.func @main(%s) -> (%s) {\n", format, declare(e.params), types(outputs))
	text.WriteString(e.text.String())
	text.WriteString("  }\n}\n")
	return &Module{text.String(), e.failures, specs(outputs)}, nil
}
