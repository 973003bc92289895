package transform

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
)

// If x = f(x, p), its tangent solves dx = ∂f/∂x·dx + ∂f/∂p·dp, and a cotangent passes through the
// transpose of that equation. Either is the fixed point of an affine function, so one op serves for
// derivatives of every order.

// implicit is the op that gives a fixed point. It takes a guess at each of its
// unknowns, and then the parameters.
type implicit struct {
	unknowns int
	// body takes the unknowns and the parameters. It is a *recording, a *Function or an affine.
	body interface {
		Call(args ...value) ([]value, error)
		fmt.Stringer
		UserRuled
	}
	opts FixedPointOptions
	// lenient asks for the best solution that can be found, and never an error.
	lenient bool
}

// solvedBy returns x as the fixed point of the step that was recorded at it, if one was.
func (op implicit) solvedBy(x []value, r *recording) ([]value, error) {
	if r == nil {
		return x, nil
	}
	op.unknowns, op.body = len(x), r
	return backstage.Attach(op, slices.Concat(x, r.params[len(x):]), lists.Map(x, backstage.Data)...)
}

// alike reports whether two lists are eager, and have the same dtypes and shapes.
func alike(x, y []value) bool {
	return slices.EqualFunc(x, y, func(v, w value) bool {
		return !v.IsTraced() && !w.IsTraced() && v.DType() == w.DType() && hasShape(v, w.Dims())
	})
}

func (implicit) Name() string { return fixedPointOp }

func (op implicit) Attrs() []graph.Attr {
	return []graph.Attr{
		{Name: "body", Value: op.body}, {Name: "unknowns", Value: op.unknowns}, {Name: "lenient", Value: op.lenient},
		{Name: "tolerances", Value: []float64{op.opts.Tolerance, op.opts.DerivativeTolerance}},
		{Name: "limits", Value: []int{op.opts.MaxIterations, op.opts.MaxProducts}},
	}
}

func (op implicit) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) < op.unknowns {
		return nil, opkit.ErrInputs
	}
	return in[:op.unknowns], nil
}

// HasUserRules implements [UserRuled].
func (op implicit) HasUserRules() bool { return op.body.HasUserRules() }

// mayBeWrong reports whether the rules of the body may be wrong at the given inputs and outputs.
func (op implicit) mayBeWrong(in, out []value) bool {
	switch body := op.body.(type) {
	case *recording:
		if len(in) == len(body.params) && len(out) == op.unknowns && body.isAt(slices.Concat(out, in[op.unknowns:])) {
			return body.fragile()
		}
		return body.factorizes
	case *Function:
		return body.fragile()
	}
	return false
}

// linearization is a call of the body at the solution.
type linearization struct {
	op                 implicit
	x, params, outputs []value
	traced             bool
}

// linearize keeps the history from the unknowns and from the marked parameters.
func (op implicit) linearize(in, out []value, marked []bool) (linearization, error) {
	n := op.unknowns
	args := slices.Concat(out, in[n:])
	sources, outputs, err := Track(op.body.Call, args, slices.Concat(all(n), marked[n:]))
	return linearization{op, sources[:n], sources[n:], outputs, slices.ContainsFunc(args, value.IsTraced)}, err
}

// linearParts has the linear functions of recent eager derivatives. An optimizer asks for the
// same one at every step, and so compiles it once.
var linearParts = cache.New[*Function](memoBytes)

// solve returns the solution of the tangent equation, or of its transpose, whose constant term is b.
func (l linearization) solve(mode Mode, b []value) (solution []value, err error) {
	if !slices.Contains(opkit.Present(b), true) {
		return b, nil
	}
	var seeds []value
	if l.traced {
		seeds = opkit.Parameters(l.x)
	} else {
		// On these, unlike parameters, each rule is expanded now, and computes its coefficients once.
		seeds = lists.Map(l.x, backstage.Seed)
	}
	var images []value
	if mode == Reverse {
		images, err = Pull(l.x, l.outputs, seeds)
	} else {
		images, err = Push(Linearized, l.x, seeds, l.outputs)
	}
	if err != nil {
		return nil, err
	}
	o := dependents(seeds, opkit.OrZeros(images, l.x))
	var linear *Function
	if l.traced || o.hasUserRules() {
		linear, o.captured, err = o.close()
	} else {
		linear, err = o.remembered(linearParts)
	}
	if err != nil {
		return nil, err
	}
	op := l.op
	op.body = affine{linear, op.unknowns, mode == Reverse}
	return graph.ApplyAll(op, slices.Concat(lists.Map(l.x, value.StopGradient), opkit.OrZeros(b, l.x), o.captured)...)
}

// affine is the function L·v + b. It takes v, b and then the coefficients of L. In place of a guess,
// its fixed point takes the one that it differentiates, which shows the units of each tensor.
type affine struct {
	linear     *Function
	unknowns   int
	transposed bool // so that v has the reciprocals of those units
}

func (a affine) Call(args ...value) ([]value, error) {
	n := a.unknowns
	images, err := a.linear.Call(slices.Concat(args[:n], args[2*n:])...)
	if err != nil {
		return nil, err
	}
	return addScaled(images, args[n:2*n], 1), nil
}

func (a affine) String() string { return fmt.Sprint("affine ", a.transposed, " ", a.linear) }

func (a affine) HasUserRules() bool { return a.linear.HasUserRules() }

func (op implicit) JVP(in, out, tangents []value) ([]value, error) {
	l, err := op.linearize(in, out, opkit.Present(tangents))
	if err != nil {
		return nil, err
	}
	b, err := Push(Linearized, l.params, tangents[op.unknowns:], l.outputs)
	if err != nil {
		return nil, err
	}
	return l.solve(Forward, b)
}

func (op implicit) VJP(in, out, cotangents []value, wanted []bool) ([]value, error) {
	l, err := op.linearize(in, out, wanted)
	if err != nil {
		return nil, err
	}
	adjoint, err := l.solve(Reverse, cotangents)
	if err != nil {
		return nil, err
	}
	found, err := Pull(l.params, l.outputs, adjoint)
	return append(make([]value, op.unknowns), found...), err
}

// Probe implements Prober. Only the true tangent of the solution shows which multiplets are split,
// so it is found first, and then probed. Whatever is in doubt feeds back into all of it.
func (op implicit) Probe(in, out, tangents []value) ([]value, error) {
	// If there is no solution, it is for the derivative itself to say so.
	op.lenient = true
	found, err := op.JVP(in, out, tangents)
	if err != nil || !op.mayBeWrong(in, out) && !op.isDifferentiated(in) {
		return found, err
	}
	l, err := op.linearize(in, out, opkit.Present(tangents))
	if err != nil {
		return nil, err
	}
	probed, err := Push(Probing, slices.Concat(l.x, l.params), slices.Concat(found, tangents[op.unknowns:]), l.outputs)
	if err != nil {
		return nil, err
	}
	doubt := doubtOf(probed)
	return lists.Map(found, func(v value) value { return orNil(v, func(v value) value { return graph.Apply(taint{}, v, doubt) }) }), nil
}

// isDifferentiated reports whether a probe on these inputs will be probed in turn, through factorizations.
func (op implicit) isDifferentiated(in []value) bool {
	return op.mayBeWrong(nil, nil) && slices.ContainsFunc(in, opkit.IsTracked)
}

// roughly returns the op for a probe that only asks whether the tangent is in doubt.
func (op implicit) roughly() implicit {
	op.opts.DerivativeTolerance = max(op.opts.DerivativeTolerance, 1e-3)
	return op
}

func (op implicit) Batch(in []value, batched []bool) ([]value, error) {
	return graph.ApplyAll(oneByOne{derived{base: op, Derivation: Derivation{Batched, batched, all(op.unknowns)}}}, in...)
}

// oneByOne is a batch of an op that is applied to each member in turn, so that each meets the tolerance.
type oneByOne struct{ derived }

func (m oneByOne) Expand(_ context.Context, in []value) ([]value, error) {
	if n, _ := BatchSize(in, m.In).Int(); n > 0 {
		return InTurn(func(args ...value) ([]value, error) { return graph.ApplyAll(m.base, args...) }, in, m.In)
	}
	out := slices.Clone(in[:len(m.Out)])
	for i := range out {
		if !m.In[i] {
			out[i] = Repeat(out[i], graph.Size(0))
		}
	}
	return out, nil
}
