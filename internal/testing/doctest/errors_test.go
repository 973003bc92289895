package doctest

import (
	"errors"
	"fmt"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/graph/stablehlo"
	"github.com/tfx/tfx/tensor"
)

func Example_shapeError() {
	fmt.Println(inModel(graph.Input(tensor.Float64, 2, 3).Add(graph.Input(tensor.Float64, 2)).Err()))
	// Output: model.go:41: add(float64[2,3], float64[2]): sizes 3 and 2 do not broadcast
}

func Example_exportError() {
	program, err := engine.Compile(graph.Input(tensor.Float64, 3, 3).DynamicTruncate(graph.Input(tensor.Float64), 0))
	check(err)
	_, err = stablehlo.Export(ctx, program)
	fmt.Println(inModel(err))
	// Output: model.go:41: dynamic_truncate(float64[3,3], float64[]): cannot be exported to StableHLO: the sizes of its result depend on data
}

// inModel moves an error to the line that the docs name.
func inModel(err error) error {
	if e, ok := errors.AsType[*graph.Error](err); ok {
		e.File, e.Line = "model.go", 41
	}
	return err
}
