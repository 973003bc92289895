// Package stablehlo exports programs as StableHLO, the input of XLA and other compilers.
//
// Derivatives, batches, einsums and control flow are exported like any other operation.
// Package pjrt, below this one, runs programs on an XLA plugin. docs/guides/stablehlo.md says
// where a module's results can differ from the engine's.
package stablehlo

import (
	"context"

	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/graph/stablehlo/internal/emit"
)

// Module is an exported program.
type Module struct {
	// Text is the module in MLIR's text form. The results of its function main are the
	// program's outputs. Arguments and results have the shapes, and their elements the
	// indices, that they have in tfx.
	Text string
	// Failures lists the ways in which the program can fail on some data: a While that
	// reaches its cap, or an integer raised to a negative power. If there are any, main has
	// one more result, an int32 scalar. That is 0 if the others are valid, or else i+1 for Failures[i].
	Failures []error

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Export returns the module that computes p on tensors like the bound ones, of which it
// reads only the dtypes and shapes. A placeholder of a fixed shape needs no binding.
//
// The arguments of main are the bindings, in order, and then the other placeholders
// of p.Inputs. Inputs that have their own data become constants.
//
// An operation that cannot be exported gives a *graph.Error, with its name and the
// line that traced it, that matches [errors.ErrUnsupported]. Those are the
// factorizations, sizes that depend on data, reverse mode through a While, user-defined
// scalars, and user-defined ops that are not a graph.Expander.
func Export(ctx context.Context, p *engine.Program, bindings ...engine.Binding) (*Module, error) {
	m, err := emit.Portable(ctx, p, bindings)
	if err != nil {
		return nil, err
	}
	return &Module{Text: m.Text, Failures: m.Failures}, nil
}
