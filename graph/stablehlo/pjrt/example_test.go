//go:build pjrt

package pjrt_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/graph/stablehlo/pjrt"
	"github.com/tfx/tfx/tensor"
)

func ExampleClient_Run() {
	x := graph.SymbolicInput(tensor.Float64, 0)
	program, err := engine.Compile(ad.GradOf(x.Mul(x), x))
	if err != nil {
		log.Fatal(err)
	}
	client, err := pjrt.Open("xla_cuda_plugin.so", pjrt.Options{Plugin: map[string]any{"preallocate": false}})
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := client.Run(context.Background(), program, engine.Bind(x, tensor.Scalar(3.0)))
	fmt.Println(outputs, err, client.Close())
}
