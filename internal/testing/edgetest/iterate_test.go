package edgetest

import (
	"math"

	"gonum.org/v1/gonum/optimize"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/network"
)

func (e edges) addIterations() {
	type tensors = []*network.Tensor
	add(e, func(x ...value) (values, error) { return x, nil }, func(...value) (values, error) { return values{nil}, nil })
	add(e, func(x tensors) (tensors, error) { return x, nil }, func(tensors) (tensors, error) { return tensors{nil}, nil })
	add(e, func(x values) (value, error) { return x[0].Mul(x[0]).Sum().Real(), nil }, func(values) (value, error) { return nil, nil })
	add(e, func(x tensors) (value, error) { return x[0].Inner(x[0]).Real(), nil }, func(tensors) (value, error) { return nil, nil })
	add(e, ad.FixedPointOptions{MaxIterations: math.MaxInt, MaxProducts: math.MaxInt}, ad.FixedPointOptions{Tolerance: math.Inf(1)})
	add(e, ad.MinimizeOptions{MaxIterations: 1, Jit: true}, ad.MinimizeOptions{GradientTolerance: math.NaN()}, ad.MinimizeOptions{Method: &optimize.NelderMead{}})
	add(e, ad.Status{Loss: math.NaN()})
	add(e, ad.Minimum[value]{Converged: true})
}
