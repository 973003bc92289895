package linalg

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// A Krylov method iterates on constants. If its operator turns out to depend on something that
// is being differentiated, one product is traced, and the result becomes the output of an op
// whose inputs are what that product captures. The op's rules differentiate the equation that
// the result satisfies, so nothing is kept of the iterations.

// A watcher hides the history of an operator's products, and notes whether they had one.
type watcher struct {
	operator         Operator
	recorded, traced bool
}

func (w *watcher) constants() Operator {
	if w.operator == nil {
		return nil
	}
	return func(v value) value {
		image := w.operator(v)
		w.recorded, w.traced = w.recorded || image.IsRecorded(), w.traced || image.IsTraced()
		return image.StopGradient()
	}
}

// A closure is an operator as a graph, of its argument and then of the values that it captures.
type closure struct{ body *transform.Function }

// closureOf traces an operator on an argument like v.
func closureOf(a Operator, v value) (c closure, captured []value, err error) {
	if err := v.Err(); err != nil {
		return c, nil, err
	} else if a == nil {
		return c, nil, errNoOperator
	}
	params := opkit.Parameters([]value{v})
	image := transform.Expect("operator", "for its argument, the result", a(params[0]).Convert(v.DType()), params[0].Dims())
	if err := image.Err(); err != nil {
		return c, nil, fmt.Errorf("tracing the operator: %w", err)
	}
	c.body, captured, err = transform.Close(params, []value{image})
	return c, captured, err
}

// HasUserRules implements transform.UserRuled.
func (c closure) HasUserRules() bool { return c.body.HasUserRules() }

func firstOf(op string, results []value, err error) value {
	if err != nil {
		return graph.Fail(op, err)
	}
	return results[0]
}

// over returns the operator that captures the given values.
func (c closure) over(captured []value) Operator {
	return func(v value) value {
		images, err := c.body.Call(slices.Concat([]value{v}, captured)...)
		return firstOf("operator", images, err)
	}
}

// compiled is over for eager constants.
func (c closure) compiled(ctx context.Context, backend device.Backend, captured []*tensor.Tensor) Operator {
	return func(v value) value {
		t, err := v.Tensor()
		if err != nil {
			return v
		}
		images, err := c.body.Run(ctx, backend, slices.Concat([]*tensor.Tensor{t}, captured))
		if err != nil {
			return graph.Fail("operator", err)
		}
		return graph.Eager(backend, images[0])
	}
}

// change returns the tangent of the operator, given those of what it captures.
func (c closure) change(captured, tangents []value) Operator {
	return func(v value) value {
		sources, images, err := transform.Track(func(captured ...value) ([]value, error) {
			return c.body.Call(slices.Concat([]value{v}, captured)...)
		}, captured, opkit.Present(tangents))
		if err == nil {
			images, err = transform.Push(transform.Forward, sources, tangents, images)
		}
		return firstOf("operator", opkit.OrZeros(images, []value{v}), err)
	}
}

// adjoint returns Aᴴ, which is the pullback of A at any point.
func (a Operator) adjoint() Operator {
	return func(v value) value {
		sources, images, err := transform.Track(func(in ...value) ([]value, error) {
			image := a(in[0])
			return []value{image}, image.Err()
		}, []value{opkit.ZerosLike(v)}, []bool{true})
		if err == nil {
			images, err = transform.Pull(sources, images, []value{v})
		}
		return firstOf("operator", opkit.OrZeros(images, []value{v}), err)
	}
}

// inTurn is the batching rule of an op that can take only one member of a batch at a time.
func inTurn(op graph.Op, in []value, batched []bool) ([]value, error) {
	size, fixed := transform.BatchSize(in, batched).Int()
	if !fixed || size == 0 {
		return nil, fmt.Errorf("%w: a Krylov method needs a batch of a fixed positive size", tensor.ErrShape)
	}
	return transform.InTurn(func(own ...value) ([]value, error) { return graph.ApplyAll(op, own...) }, in, batched)
}

// inverse is the op that solves Ax = b. Its inputs are b and what A captures.
type inverse struct {
	closure
	inversion
}

// inversion says how to solve a system.
type inversion struct {
	vectors, maxProducts int
	tolerance            float64
	// tangent says that b is a derivative, whose NaN passes on as it would through a product.
	tangent bool
	// most, if it is not zero, bounds ‖x‖/‖b‖. The operator then has the gaps beside an eigenvalue, and
	// to fail is to have no derivative. If the solve is part of a probe, that gives NaN.
	most  float64
	probe bool
}

// solve applies the op.
func (how inversion) solve(a Operator, b value) value {
	c, captured, err := closureOf(a, b)
	if err != nil {
		return graph.Fail(inverse{}.Name(), err, b)
	}
	return graph.Apply(inverse{c, how}, slices.Concat([]value{b}, captured)...)
}

func (inverse) Name() string { return "gmres" }

func (op inverse) Attrs() []graph.Attr {
	return []graph.Attr{{Name: "operator", Value: op.body}, {Name: "options", Value: op.inversion}}
}

func (op inverse) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if _, err := op.body.Infer(in); err != nil {
		return nil, err
	}
	return in[:1], nil
}

func (op inverse) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	b := graph.Eager(backend, in[0])
	size, err := normOf(b)
	if err != nil {
		return nil, err
	}
	x := b.Scale(math.NaN())
	if size <= math.MaxFloat64 || !op.tangent {
		found, err := gmres(ctx, op.compiled(ctx, backend, in[1:]), b, GMRESOptions{Vectors: op.vectors, MaxProducts: op.maxProducts, Tolerance: op.tolerance})
		if err == nil && op.most > 0 {
			err = checkGrowth(found, op.most*size)
		}
		switch isGap := op.most > 0 && errors.Is(err, ErrNotConverged); {
		case err == nil:
			x = found
		case !isGap:
			return nil, err
		case !op.probe:
			return nil, fmt.Errorf("%w: the eigenvalue is degenerate, or too near another: %w", transform.ErrNoDerivative, err)
		}
	}
	t, err := x.Tensor()
	return []*tensor.Tensor{t}, err
}

func checkGrowth(x value, most float64) error {
	size, err := normOf(x)
	if err == nil && size > most {
		err = fmt.Errorf("%w beside its gap; lower Tolerance", ErrNotConverged)
	}
	return err
}

func (op inverse) forTangents() inverse {
	// The limit may have been set for a good guess.
	op.tangent, op.maxProducts = true, max(op.maxProducts, defaultProducts)
	return op
}

func (op inverse) JVP(in, out, tangents []value) ([]value, error) {
	change := tangents[0]
	if slices.Contains(opkit.Present(tangents[1:]), true) {
		change = opkit.Plus(change, op.change(in[1:], tangents[1:])(out[0]).Neg())
	}
	return graph.ApplyAll(op.forTangents(), slices.Concat([]value{change}, in[1:])...)
}

func (op inverse) Transpose(in, cotangents []value, linear []bool) ([]value, error) {
	if slices.Contains(linear[1:], true) {
		return nil, errors.New("it is not linear in its operator")
	}
	results := make([]value, len(in))
	results[0] = op.forTangents().solve(op.over(in[1:]).adjoint(), cotangents[0])
	return results, results[0].Err()
}

func (op inverse) Batch(in []value, batched []bool) ([]value, error) { return inTurn(op, in, batched) }
