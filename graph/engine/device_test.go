package engine_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/testing/devicesim"
	"github.com/tfx/tfx/tensor"
)

func TestRandomGraphsOnADevice(t *testing.T) {
	gpu := devicesim.New("sim:0", 1<<26)
	e := engine.New(engine.Options{Backend: gpu})
	for seed := range uint64(300) {
		g := newRandomGraph(rand.New(rand.NewPCG(seed, 2)))
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		var err error
		g.leaves, err = gpu.Twins(g.leaves...)
		check(err)
		_, traced := g.build(graph.SymbolicData)
		p, err := engine.Compile(traced...)
		check(err)
		results, err := e.Run(t.Context(), p)
		check(err)
		_, eager := g.build(func(t *tensor.Tensor) value { return graph.Eager(nil, t) })
		for _, v := range eager {
			result, err := v.Tensor()
			check(err)
			results = append(results, result)
		}
		for k, id := range slices.Repeat(g.outputs, 2) {
			got, err := device.Download(results[k])
			if check(err); !naiveOf(got).near(g.want[id], 1e-9) {
				t.Fatalf("seed %d, result %d:\ngot  %v\nwant %v", seed, k, naiveOf(got), g.want[id])
			}
		}
	}
}
