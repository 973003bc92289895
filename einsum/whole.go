package einsum

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/run/job"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// Apply is [Plan.Run] for eager or traced values, on their back end. Its derivatives
// follow the plan's path and slices, and need a small multiple of its peak memory.
func (p *Plan) Apply(operands ...*graph.Value) *graph.Value {
	operands, err := admit(p.core(), operands)
	if err != nil {
		return graph.Fail(naryEinsum{}.Name(), err, operands...)
	}
	return applyPlan(backstage.Context(operands), p.plan, operands)
}

// ApplyScaled is [Plan.RunScaled] for eager or traced values. The exponent is an int64
// scalar, and derivatives pass through the mantissa alone. So the logarithm of a
// result that would overflow, mantissa.Log().Add(exponent.Scale(math.Ln2)), has the
// right gradient. Derivatives of any order are computed with unbounded exponents too.
func (p *Plan) ApplyScaled(operands ...*graph.Value) (mantissa, exponent *graph.Value) {
	operands, err := admit(p.core(), operands)
	if err == nil {
		err = p.plan.CheckScalable()
	}
	var out []*graph.Value
	if err == nil {
		out, err = graph.ApplyAll(wholePlan{p.plan, true}, operands...)
	}
	if err != nil {
		failed := graph.Fail(naryEinsum{}.Name(), err, operands...)
		return failed, failed
	}
	return out[0], out[1]
}

// admit returns the operands with the plan's concrete shapes.
func admit(p *contract.Plan, operands []*graph.Value) ([]*graph.Value, error) {
	if err := cmp.Or(p.CheckCount(len(operands)), p.CheckOrdinary("graph, and so no derivatives or export")); err != nil {
		return operands, err
	}
	admitted := make([]*graph.Value, len(operands))
	for i, v := range operands {
		if !v.Meta().Admits(p.Specs[i]) {
			return operands, fmt.Errorf("%w: operand %d is %v, but the plan is for %v", ErrOperand, i, v.Meta(), p.Specs[i])
		}
		admitted[i] = transform.Expect(naryEinsum{}.Name(), fmt.Sprint("operand ", i), v, graph.Sizes(p.Specs[i].Shape...))
	}
	return admitted, nil
}

// applyPlan returns the plan's steps as ops, or one op if they need care with memory.
func applyPlan(ctx context.Context, p *contract.Plan, operands []*graph.Value) *graph.Value {
	if backend := backendFor(ctx, p, operands); p.StaysWhole(backend) {
		p, err := p.Within(ctx, backend)
		if err != nil {
			return graph.Fail(naryEinsum{}.Name(), err, operands...)
		}
		return graph.Apply(wholePlan{plan: p}, operands...)
	}
	return applySteps(p, operands)
}

// applySteps returns the plan's steps as ops, with nothing sliced.
func applySteps(p *contract.Plan, operands []*graph.Value) *graph.Value {
	return tracer{Slicing: &contract.Slicing{One: p.Schedule}, budget: math.Inf(1)}.trace(p.Binding, operands)
}

// backendFor returns the back end that will run the plan on operands, as far as is known.
func backendFor(ctx context.Context, p *contract.Plan, operands []*graph.Value) device.Backend {
	return cmp.Or(cmp.Or(lists.Map(operands, (*graph.Value).Backend)...), lower.BackendFrom(ctx), p.Backend)
}

// wholePlan is the graph.Op that runs a plan as Run or RunScaled does.
type wholePlan struct {
	plan   *contract.Plan
	scaled bool
}

func (wholePlan) Name() string { return "einsum_plan" }

func (w wholePlan) Attrs() []graph.Attr {
	p := w.plan
	return []graph.Attr{
		{Name: "expr", Value: p.Notation.(notation).Expr}, {Name: "path", Value: p.Tree.Path()}, {Name: "sliced", Value: p.Tree.Sliced()},
		{Name: "memory", Value: p.Allowance}, {Name: "scaled", Value: w.scaled},
	}
}

func (w wholePlan) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if !slices.EqualFunc(in, w.plan.Specs, graph.Meta.Admits) {
		return nil, fmt.Errorf("%w: the plan is for other operands", ErrOperand)
	}
	out := []graph.Meta{graph.MetaOf(w.plan.Result)}
	if w.scaled {
		out = append(out, graph.Meta{DType: tensor.Int64})
	}
	return out, nil
}

func (w wholePlan) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	p, err := w.plan.On(ctx, backend)
	if err != nil {
		return nil, err
	}
	if !w.scaled {
		result, err := p.Run(ctx, in...)
		return []*tensor.Tensor{result}, err
	}
	mantissa, exponent, err := p.RunScaled(ctx, in...)
	if err != nil {
		return nil, err
	}
	power, err := device.Upload(backend, tensor.Scalar(int64(exponent)))
	return []*tensor.Tensor{mantissa, power}, err
}

func (w wholePlan) JVP(in, out, tangents []*graph.Value) ([]*graph.Value, error) {
	if w.scaled {
		n := len(in)
		found, err := gradientsOf(w.plan, out[1], [][]*graph.Value{append(in[:n:n], nil), append(tangents[:n:n], nil)}, contract.OnlyResult(n))
		if err != nil {
			return nil, err
		}
		return []*graph.Value{found[n], nil}, nil
	}
	return w.differentiate(transform.Derivation{Mode: transform.Forward, In: opkit.Present(tangents), Out: []bool{true}}, in, tangents)
}

func (w wholePlan) VJP(in, out, cotangents []*graph.Value, wanted []bool) ([]*graph.Value, error) {
	if !w.scaled {
		return w.differentiate(transform.Derivation{Mode: transform.Reverse, In: wanted, Out: []bool{true}}, in, cotangents)
	}
	found, err := gradientsOf(w.plan, out[1], [][]*graph.Value{slices.Concat(in, conjugates(cotangents[:1]))}, append(slices.Clip(wanted), false))
	if err != nil {
		return nil, err
	}
	return conjugates(found[:len(in)]), nil
}

// differentiate transforms the plan's steps, as loops over its slices.
func (w wholePlan) differentiate(d transform.Derivation, in, seeds []*graph.Value) ([]*graph.Value, error) {
	ctx := backstage.Context(in)
	p, err := w.plan.Within(ctx, backendFor(ctx, w.plan, in))
	if err == nil {
		p, err = p.WithRoomToDifferentiate()
	}
	if err != nil {
		return nil, err
	}
	// As one program, the derivative leaves out the forward work that it does not need.
	args, key := slices.Concat(in, lists.Pick(seeds, d.Seeded())), fmt.Sprint(d)
	traced, ok := p.Derivatives.Load(key)
	if !ok {
		var c closure
		if c.Function, c.captured, err = transform.Trace(derivative(p, d), args); err != nil {
			return nil, err
		}
		traced, _ = p.Derivatives.LoadOrStore(key, c)
	}
	found, err := traced.(closure).Apply(slices.Concat(args, traced.(closure).captured)...)
	if err != nil {
		return nil, err
	}
	return opkit.Place(found, d.Found()), nil
}

type closure struct {
	*transform.Function
	captured []*graph.Value
}

// derivative returns the function of the operands and the seeds.
func derivative(p *contract.Plan, d transform.Derivation) transform.Func {
	t := tracer{Slicing: p.Slicing(), budget: p.ReverseBudget()}
	return func(args ...*graph.Value) ([]*graph.Value, error) {
		operands, seeds := args[:len(p.Specs)], args[len(p.Specs):]
		_, found, err := d.Differentiate(t.function(p.Binding), operands, opkit.Place(seeds, d.Seeded()))
		return lists.Pick(found, d.Found()), err
	}
}

func (w wholePlan) Batch(in []*graph.Value, batched []bool) ([]*graph.Value, error) {
	return inTurn(w, in, batched)
}

// inTurn applies op to one member of a batch after another, which keeps to a plan's memory.
func inTurn(op graph.Op, in []*graph.Value, batched []bool) ([]*graph.Value, error) {
	xs := lists.Map(lists.Pick(in, batched), func(v *graph.Value) *graph.Value { return opkit.MoveAxis(v, v.Rank()-1, 0) })
	var failure error
	_, ys, err := control.Scan(func(_, x []*graph.Value) (_, y []*graph.Value) {
		y, failure = graph.ApplyAll(op, opkit.OrElse(opkit.Place(x, batched), in)...)
		return nil, y
	}, nil, xs)
	return lists.Map(ys, func(v *graph.Value) *graph.Value { return opkit.MoveAxis(v, 0, v.Rank()-1) }), cmp.Or(failure, err)
}

// compileGradients implements Differentiate of package job.
func compileGradients(p *contract.Plan, unit *contract.Binding, inner *contract.Slicing, specs []tensor.Spec, wanted []bool) (job.Gradients, error) {
	inputs := lists.Map(specs, func(s tensor.Spec) *graph.Value { return graph.Input(s.DType, s.Shape...) })
	n, d := len(wanted), transform.Derivation{Mode: transform.Reverse, In: wanted, Out: []bool{true}}
	values, found, err := d.Differentiate(tracer{Slicing: inner, budget: p.ReverseBudget()}.function(unit), inputs[:n], inputs[n:])
	if err != nil {
		return nil, err
	}
	e := engine.New(engine.Options{Backend: p.Backend})
	program, err := engine.Compile(slices.Concat(values, lists.Pick(found, wanted))...)
	return func(ctx context.Context, tensors []*tensor.Tensor) ([]*tensor.Tensor, error) {
		return e.Run(ctx, program, lists.Map(ints.Range(n+1), func(i int) engine.Binding { return engine.Bind(inputs[i], tensors[i]) })...)
	}, err
}
