package einsum

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// scaledGradient is the graph.Op of any derivative of the mantissa of a scaled contraction.
// It gives the wanted gradients of the closed network of a [contract.Walk], differentiated along some
// directions and divided by a power of two. Its own derivatives are such ops again.
//
// Its inputs are the exponent of that power, and then layers: the operands and the cotangent,
// and a tangent of each of those for each direction. Zeros are left out.
type scaledGradient struct {
	plan    *contract.Plan
	present [][]bool // by layer and operand
	wanted  []bool
}

// gradientsOf applies a scaledGradient. It returns nil for what is not wanted.
func gradientsOf(p *contract.Plan, exponent *graph.Value, layers [][]*graph.Value, wanted []bool) ([]*graph.Value, error) {
	op, in := scaledGradient{plan: p, wanted: wanted}, []*graph.Value{exponent}
	for _, layer := range layers {
		op.present, in = append(op.present, opkit.Present(layer)), append(in, lists.Pick(layer, opkit.Present(layer))...)
	}
	out, err := graph.ApplyAll(op, in...)
	if err != nil {
		return nil, err
	}
	return opkit.Place(out, wanted), nil
}

// layersOf spreads the inputs that follow the exponent over layers, among zero values.
func layersOf[T any](present [][]bool, in []T) [][]T {
	layers, in := make([][]T, len(present)), in[1:]
	for k, marks := range present {
		layers[k] = make([]T, len(marks))
		for i := range marks {
			if marks[i] {
				layers[k][i], in = in[0], in[1:]
			}
		}
	}
	return layers
}

func (scaledGradient) Name() string { return "einsum_scaled_gradient" }

func (g scaledGradient) Attrs() []graph.Attr {
	return append(wholePlan{g.plan, true}.Attrs(), graph.Attr{Name: "given", Value: g.present}, graph.Attr{Name: "wanted", Value: g.wanted})
}

// dtype is that of all outputs. Slices are added in one long sequence, so in double precision.
func (g scaledGradient) dtype() tensor.DType {
	if g.plan.IsSliced() {
		return tensor.Promote(g.plan.Result.DType, tensor.Float64)
	}
	return g.plan.Result.DType
}

func (g scaledGradient) Infer(in []graph.Meta) (out []graph.Meta, err error) {
	if len(in) != 1+lists.Count(slices.Concat(g.present...)) {
		return nil, opkit.ErrInputs
	}
	for k, layer := range layersOf(g.present, in) {
		for i, m := range layer {
			if g.present[k][i] && !m.Admits(tensor.Spec{DType: m.DType, Shape: g.plan.ShapeOf(i)}) {
				return nil, fmt.Errorf("%w: the plan is for other operands", ErrOperand)
			}
		}
	}
	for i, wanted := range g.wanted {
		if wanted {
			out = append(out, graph.MetaOf(tensor.Spec{DType: g.dtype(), Shape: g.plan.ShapeOf(i)}))
		}
	}
	return out, nil
}

func (g scaledGradient) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	p, err := g.plan.On(ctx, backend)
	if err == nil {
		p, err = p.WithRoomToDifferentiate()
	}
	if err != nil {
		return nil, err
	}
	power, err := device.Download(in[0])
	if err != nil {
		return nil, err
	}
	exponent, err := power.At()
	if err != nil {
		return nil, err
	}
	return p.ScaledGradients(ctx, layersOf(g.present, in), g.wanted, g.dtype(), exponent.(int64))
}

// along returns the layers with which to differentiate layer k in a direction. The op is
// linear in every layer but the first.
func along(layers [][]*graph.Value, k int, direction []*graph.Value) [][]*graph.Value {
	if k == 0 {
		return append(slices.Clip(layers), direction)
	}
	return slices.Replace(slices.Clone(layers), k, k+1, direction)
}

func (g scaledGradient) JVP(in, _, tangents []*graph.Value) ([]*graph.Value, error) {
	sums, layers := make([]*graph.Value, lists.Count(g.wanted)), layersOf(g.present, in)
	for k, direction := range layersOf(g.present, tangents) {
		if !slices.Contains(opkit.Present(direction), true) {
			continue
		}
		found, err := gradientsOf(g.plan, in[0], along(layers, k, direction), g.wanted)
		if err != nil {
			return nil, err
		}
		for i, v := range lists.Pick(found, g.wanted) {
			sums[i] = opkit.Plus(sums[i], v)
		}
	}
	return sums, nil
}

// VJP uses that mixed derivatives are symmetric: the cotangents are one more direction.
func (g scaledGradient) VJP(in, _, cotangents []*graph.Value, wanted []bool) ([]*graph.Value, error) {
	results, layers := []*graph.Value{nil}, layersOf(g.present, in)
	direction := opkit.Place(conjugates(cotangents), g.wanted)
	for k, wanted := range layersOf(g.present, wanted) {
		found := make([]*graph.Value, len(wanted))
		if slices.Contains(wanted, true) {
			var err error
			if found, err = gradientsOf(g.plan, in[0], along(layers, k, direction), wanted); err != nil {
				return nil, err
			}
		}
		results = append(results, conjugates(lists.Pick(found, g.present[k]))...)
	}
	return results, nil
}

// conjugates turns the transpose of a derivative into its adjoint. It keeps nil.
func conjugates(values []*graph.Value) []*graph.Value {
	return lists.Map(values, func(v *graph.Value) *graph.Value {
		if v == nil || !v.DType().IsComplex() {
			return v
		}
		return v.Conj()
	})
}

func (g scaledGradient) Batch(in []*graph.Value, batched []bool) ([]*graph.Value, error) {
	return inTurn(g, in, batched)
}
