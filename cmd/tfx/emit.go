package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/graph/stablehlo"
	"github.com/tfx/tfx/tensor"
)

// checkEmit refuses what does not go with --emit.
func (f *einsumFlags) checkEmit(cmd *cobra.Command, operands []string) error {
	switch {
	case f.emit != "stablehlo":
		return usagef("--emit takes stablehlo, not %q", f.emit)
	case cmd.Flags().Changed("device"):
		return usagef("--emit takes no --device: the module runs wherever it is compiled")
	case f.output == "" || f.output == stdout:
		return nil
	case f.namesFormat():
		return usagef("cannot write %s: --emit writes text, so name the output .mlir", f.output)
	}
	return checkTarget("--output", f.output, operands)
}

// writeModule writes the plan as a function that has an argument for each operand.
func (f *einsumFlags) writeModule(cmd *cobra.Command, plan *einsum.Plan, specs []tensor.Spec) error {
	operands, bindings := make([]*graph.Value, len(specs)), make([]engine.Binding, len(specs))
	for i, s := range specs {
		// Even an operand that the result does not need is an argument if it is bound.
		placeholder, err := tensor.Zeros(s.DType)
		if err == nil {
			placeholder, err = placeholder.Broadcast(s.Shape...)
		}
		if err != nil {
			return err
		}
		operands[i] = graph.Input(s.DType, s.Shape...)
		bindings[i] = engine.Bind(operands[i], placeholder)
	}
	var results []*graph.Value
	if f.scaled {
		mantissa, exponent := plan.ApplyScaled(operands...)
		results = append(results, mantissa, exponent)
	} else {
		results = append(results, plan.Apply(operands...))
	}
	var module *stablehlo.Module
	program, err := engine.Compile(results...)
	if err == nil {
		module, err = stablehlo.Export(context.Background(), program, bindings...)
	}
	if traced, ok := errors.AsType[*graph.Error](err); ok {
		return traced.Err // whose line would be ours
	} else if err != nil {
		return err
	}
	return f.write(cmd, func(w io.Writer) error {
		_, err := io.WriteString(w, module.Text)
		return err
	})
}
