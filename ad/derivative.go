package ad

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
)

// Grad returns the function that gives the gradient of f, which must return a real
// scalar, with respect to its first argument.
//
// On eager arguments f computes at once, so it can read its values and branch on them. If a
// truncation in f drops a zero that is about to rise, f is called again at nearby arguments.
func Grad[F ValueFunc](f F) F {
	return special[F]("grad", func(args ...value) ([]value, error) {
		results, err := valueAndGrad(general("grad", f), args, 1)
		if err != nil {
			return nil, err
		}
		return results[1:], nil
	})
}

// ValueAndGrad is like [Grad], and gives the value of f and a gradient for every argument.
func ValueAndGrad[F ValueFunc](f F) func(args ...*graph.Value) (loss *graph.Value, grads []*graph.Value, err error) {
	return special[func(...value) (value, []value, error)]("grad", func(args ...value) ([]value, error) {
		return valueAndGrad(general("grad", f), args, len(args))
	})
}

// valueAndGrad returns the loss and then its gradients with respect to the first n arguments.
func valueAndGrad(f transform.Func, args []value, n int) ([]value, error) {
	p, err := pose("grad", transform.Track, f, args, n)
	if err == nil {
		err = checkLoss("grad", p.Outputs[0])
	}
	if err != nil {
		return nil, err
	}
	results, err := transform.Gradients(p.Sources, p.Outputs[0], func(loss value, sources ...value) ([]value, error) {
		if loss != p.Outputs[0] {
			return GradsOf(loss, sources...) // This is a copy of the trace.
		}
		return pull(p, seedOf(loss))
	})
	if err != nil {
		return nil, err
	}
	return append(released(results[:1]), results[1:]...), nil
}

// tracker is transform.Track or transform.TrackForLater.
type tracker func(f transform.Func, args []value, marked []bool) (sources, outputs []value, err error)

// track calls f, keeping the history of its first n arguments.
func track(op string, keep tracker, f transform.Func, args []value, n int) (sources, outputs []value, err error) {
	if n == 0 || n > len(args) {
		return nil, nil, fail(op, errors.New("there is no argument to differentiate"))
	}
	if err := checkInexact(op, args[:n]); err != nil {
		return nil, nil, err
	}
	if err := opkit.Check(op, args...); err != nil {
		return nil, nil, err
	}
	sources, outputs, err = keep(f, args, append(slices.Repeat([]bool{true}, n), make([]bool, len(args)-n)...))
	return sources[:n], outputs, err
}

// released returns values without the history that no outer transform needs.
func released(values []value) []value {
	return lists.Map(values, func(v value) value {
		if v.IsTraced() || v.IsRecorded() {
			return v
		}
		return v.StopGradient()
	})
}

// JVP returns the results of f at primals, and their derivatives along tangents. There
// is a tangent of the same shape for each primal, or nil for zero.
//
// Under [Jit], or on traced values, an intermediate is kept only until its tangent is
// known. For that, f's operations are copied, so the values that f computed cannot be targets
// of [GradsOf] afterwards. On eager values, or if f calls a [Custom] function, all are kept.
func JVP[F Func](f F, primals, tangents []*graph.Value) (results, resultTangents []*graph.Value, err error) {
	p, err := pose("jvp", transform.Track, general("jvp", f), primals, len(primals))
	if err == nil {
		tangents, err = checkSeeds("jvp", "tangent", tangents, p.Sources)
	}
	var stencil transform.Stencil
	if err == nil {
		stencil, err = transform.Locate(along(p, tangents))
	}
	if err != nil {
		return nil, nil, err
	}
	outputs := p.Outputs
	resultTangents, err = stencil.Sum(func(path transform.Path) ([]value, error) {
		copies, found, err := transform.PushAlong(opkit.OrElse(slices.Clone(path.Sources), p.Sources), tangents, path.Outputs)
		if slices.ContainsFunc(copies, value.IsTraced) {
			outputs = copies
		}
		return found, err
	})
	resultTangents = opkit.OrZeros(resultTangents, outputs)
	if err = cmp.Or(err, opkit.Failure(resultTangents)); err != nil {
		return nil, nil, err
	}
	return released(outputs), resultTangents, nil
}

// VJP returns the results of f at primals, and a function that takes a cotangent for
// each result, or nil for zero, and returns one for each primal. It can be called many
// times. It keeps the intermediates of f alive, and a copy of each tensor of the caller's
// that f read.
func VJP[F Func](f F, primals ...*graph.Value) (results []*graph.Value, pullback func(cotangents ...*graph.Value) ([]*graph.Value, error), err error) {
	p, err := pose("vjp", transform.TrackForLater, general("vjp", f), primals, len(primals))
	if err != nil {
		return nil, nil, err
	}
	// f may have to be called again, and by the time of the pullback its captures may differ.
	var stencil transform.Stencil
	located := false
	if !slices.ContainsFunc(p.Outputs, value.IsTraced) {
		stencil, err = transform.Locate(p)
		located = err == nil
	}
	p.Again = nil
	return released(p.Outputs), func(cotangents ...value) ([]value, error) {
		cotangents, err := checkSeeds("vjp", "cotangent", cotangents, p.Outputs)
		if err != nil {
			return nil, err
		}
		var found []value
		if located {
			found, err = stencil.Sum(func(path transform.Path) ([]value, error) {
				return transform.Pull(path.Sources, path.Outputs, cotangents)
			})
		} else {
			// The results that have a cotangent may have a derivative, though not all do.
			found, err = pull(p, cotangents)
		}
		return opkit.OrZeros(found, p.Sources), err
	}, nil
}

// Linearize returns the results of f at primals, and a function that gives their
// tangents as [JVP] does. That function only does what is linear in the tangents. Like
// a pullback, it shares no memory with the caller.
func Linearize[F Func](f F, primals ...*graph.Value) (results []*graph.Value, tangent func(tangents ...*graph.Value) ([]*graph.Value, error), err error) {
	const op = "linearize"
	p, err := pose(op, transform.TrackForLater, general(op, f), primals, len(primals))
	if err != nil {
		return nil, nil, err
	}
	stencil, err := transform.Locate(p)
	if err != nil {
		return nil, nil, err
	}
	params, outputs := opkit.Parameters(primals), p.Outputs
	found, err := push(stencil, transform.Linearized, params)
	if err != nil {
		return nil, nil, err
	}
	linear, coefficients, err := transform.Close(params, opkit.OrZeros(found, outputs))
	if err != nil {
		return nil, nil, err
	}
	primals, coefficients = slices.Clone(primals), lists.Map(released(coefficients), backstage.Keep)
	return released(outputs), func(tangents ...value) ([]value, error) {
		tangents, err := checkSeeds(op, "tangent", tangents, primals)
		if err != nil {
			return nil, err
		}
		return linear.Call(slices.Concat(opkit.OrZeros(tangents, primals), coefficients)...)
	}, nil
}

// Jacobian returns the function that gives the derivative of each element of f's result
// with respect to each of its first argument. Its axes are the result's and then the
// argument's, so Jacobian(Grad(f)) is a Hessian.
//
// For a real result each row is a gradient. For a complex one each column is the
// derivative along the real axis, which is the complex derivative if there is one.
func Jacobian[F ValueFunc](f F) F {
	const op = "jacobian"
	return special[F](op, func(args ...value) ([]value, error) {
		p, err := pose(op, transform.Track, general(op, f), args, 1)
		if err != nil {
			return nil, err
		}
		if !opkit.IsInexact(p.Outputs[0].DType()) {
			return nil, checkLoss(op, p.Outputs[0].SumTo())
		}
		stencil, err := transform.Locate(p)
		if err != nil {
			return nil, err
		}
		return stencil.Sum(func(path transform.Path) ([]value, error) {
			x, y := path.Sources[0], path.Outputs[0]
			// Forward mode is also the cheaper for a small argument, if the ops allow it.
			inputs, fixed := opkit.Product(x.Dims()).Int()
			outputs, _ := opkit.Product(y.Dims()).Int()
			if y.DType().IsComplex() || fixed && inputs < outputs && !x.DType().IsComplex() {
				if j, err := jacobian(x, y, true); y.DType().IsComplex() || !errors.Is(err, ErrNoRule) {
					return j, err
				}
			}
			return jacobian(x, y, false)
		})
	})
}

// jacobian sweeps the columns of an identity matrix through the graph from x to y.
func jacobian(x, y value, forward bool) ([]value, error) {
	seeded, other := y, x
	sweep := func(seed []value) ([]value, error) { return transform.Pull([]value{x}, []value{y}, seed) }
	if forward {
		seeded, other = x, y
		sweep = func(seed []value) ([]value, error) {
			return transform.Push(transform.Forward, []value{x}, seed, []value{y})
		}
	}
	n := opkit.Product(seeded.Dims())
	one := opkit.Beside(graph.Scalar(true), seeded)
	if backstage.JitOf([]value{x}) != nil {
		// The program is to make the matrix, which would otherwise be made and sent to it on every call.
		one = graph.Apply(transform.Tie("basis"), one, x)
	}
	basis := one.BroadcastInDimSym([]graph.Dim{n}, nil).EmbedDiag(0, 1).ReshapeSym(append(seeded.Dims(), n)...)
	found, err := transform.BatchAll(func(seed ...value) ([]value, error) {
		found, err := sweep([]value{seed[0].Cast(seeded.DType())})
		return opkit.OrZeros(found, []value{other}), err
	}, []value{basis}, []bool{true}, nil)
	if err != nil {
		return nil, err
	}
	j := found[0]
	if !forward {
		j = opkit.MoveAxis(j, j.Rank()-1, 0)
	}
	if !y.DType().IsComplex() {
		j = j.Cast(x.DType())
	}
	j = j.ReshapeSym(slices.Concat(y.Dims(), x.Dims())...)
	return []value{j}, j.Err()
}
