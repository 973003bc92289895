package einsum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// Apply is [Plan.Run] for eager or traced values, on their back end. Its derivatives
// follow the plan's path and slices, and need a small multiple of its peak memory.
func (p *Plan) Apply(operands ...*graph.Value) *graph.Value {
	operands, err := p.admit(operands)
	if err != nil {
		return graph.Fail(naryEinsum{}.Name(), err, operands...)
	}
	return p.apply(context.Background(), operands)
}

// ApplyScaled is [Plan.RunScaled] for eager or traced values. The exponent is an int64
// scalar, and derivatives pass through the mantissa alone. So the logarithm of a
// result that would overflow, mantissa.Log().Add(exponent.Scale(math.Ln2)), has the
// right gradient. Derivatives of any order are computed with unbounded exponents too.
func (p *Plan) ApplyScaled(operands ...*graph.Value) (mantissa, exponent *graph.Value) {
	operands, err := p.admit(operands)
	if err == nil {
		err = p.checkScalable()
	}
	var out []*graph.Value
	if err == nil {
		out, err = graph.ApplyAll(wholePlan{p, true}, operands...)
	}
	if err != nil {
		failed := graph.Fail(naryEinsum{}.Name(), err, operands...)
		return failed, failed
	}
	return out[0], out[1]
}

// admit returns the operands with the plan's concrete shapes.
func (p *Plan) admit(operands []*graph.Value) ([]*graph.Value, error) {
	if err := p.checkCount(len(operands)); err != nil {
		return operands, err
	}
	admitted := make([]*graph.Value, len(operands))
	for i, v := range operands {
		if !v.Meta().Admits(p.operands[i]) {
			return operands, fmt.Errorf("%w: operand %d is %v, but the plan is for %v", ErrOperand, i, v.Meta(), p.operands[i])
		}
		admitted[i] = transform.Expect(naryEinsum{}.Name(), fmt.Sprint("operand ", i), v, graph.Sizes(p.operands[i].Shape...))
	}
	return admitted, nil
}

// apply returns the plan's steps as ops, or one op if they need care with memory.
func (p *Plan) apply(ctx context.Context, operands []*graph.Value) *graph.Value {
	if backend := p.backendFor(ctx, operands); p.staysWhole(backend) {
		p, err := p.within(ctx, backend)
		if err != nil {
			return graph.Fail(naryEinsum{}.Name(), err, operands...)
		}
		return graph.Apply(wholePlan{plan: p}, operands...)
	}
	return tracer{slicing: &slicing{one: p.schedule}, budget: math.Inf(1)}.trace(p.schedule, operands)
}

// backendFor returns the back end that will run the plan on operands, as far as is known.
func (p *Plan) backendFor(ctx context.Context, operands []*graph.Value) device.Backend {
	return cmp.Or(cmp.Or(lists.Map(operands, (*graph.Value).Backend)...), lower.BackendFrom(ctx), p.backend)
}

// within returns the same plan for the memory of another back end.
func (p *Plan) within(ctx context.Context, backend device.Backend) (*Plan, error) {
	if lower.MemoryOf(backend) == p.memory {
		return p, nil
	}
	return p.on(ctx, backend)
}

// staysWhole reports whether the plan is sliced, or reverse mode could not keep all its
// intermediates with room to spare.
func (p *Plan) staysWhole(backend device.Backend) bool {
	var kept float64
	for i := range p.schedule.steps {
		kept += p.schedule.keptBytes(i)
	}
	return p.loop != nil || lower.Check(backend, 3*kept) != nil
}

// wholePlan is the graph.Op that runs a plan as Run or RunScaled does.
type wholePlan struct {
	plan   *Plan
	scaled bool
}

func (wholePlan) Name() string { return "einsum_plan" }

func (w wholePlan) Attrs() []graph.Attr {
	p := w.plan
	return []graph.Attr{
		{Name: "expr", Value: p.expr}, {Name: "path", Value: p.tree.Path()}, {Name: "sliced", Value: p.tree.Sliced()},
		{Name: "memory", Value: p.allowance}, {Name: "scaled", Value: w.scaled},
	}
}

func (w wholePlan) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if !slices.EqualFunc(in, w.plan.operands, graph.Meta.Admits) {
		return nil, fmt.Errorf("%w: the plan is for other operands", ErrOperand)
	}
	out := []graph.Meta{graph.MetaOf(w.plan.schedule.result)}
	if w.scaled {
		out = append(out, graph.Meta{DType: tensor.Int64})
	}
	return out, nil
}

func (w wholePlan) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	p, err := w.plan.on(ctx, backend)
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

// on returns the same plan for another back end.
func (p *Plan) on(ctx context.Context, backend device.Backend) (*Plan, error) {
	if backend == p.backend {
		return p, nil
	}
	if q := p.moved.Load(); q != nil && q.backend == backend {
		return q, nil
	}
	opts := Options{Path: p.tree.Path(), Sliced: p.slicedLabels(), MaxMemory: p.options.MaxMemory, Backend: backend}
	q, err := newPlan(ctx, p.expr, p.operands, opts)
	if err != nil {
		return nil, err
	}
	q.options.Optimizer, q.options.Sliced = p.options.Optimizer, p.options.Sliced
	p.moved.Store(q)
	return q, nil
}

func (w wholePlan) JVP(in, out, tangents []*graph.Value) ([]*graph.Value, error) {
	if w.scaled {
		n := len(in)
		found, err := w.plan.gradientsOf(out[1], [][]*graph.Value{append(in[:n:n], nil), append(tangents[:n:n], nil)}, onlyResult(n))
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
	found, err := w.plan.gradientsOf(out[1], [][]*graph.Value{slices.Concat(in, conjugates(cotangents[:1]))}, append(slices.Clip(wanted), false))
	if err != nil {
		return nil, err
	}
	return conjugates(found[:len(in)]), nil
}

// differentiate transforms the plan's steps, as loops over its slices.
func (w wholePlan) differentiate(d transform.Derivation, in, seeds []*graph.Value) ([]*graph.Value, error) {
	ctx := context.Background()
	p, err := w.plan.within(ctx, w.plan.backendFor(ctx, in))
	if err == nil {
		p, err = p.withRoomToDifferentiate()
	}
	if err != nil {
		return nil, err
	}
	// As one program, the derivative leaves out the forward work that it does not need.
	args, key := slices.Concat(in, lists.Pick(seeds, d.Seeded())), fmt.Sprint(d)
	traced, ok := p.derivatives.Load(key)
	if !ok {
		var c closure
		if c.Function, c.captured, err = transform.Trace(p.derivative(d), args); err != nil {
			return nil, err
		}
		traced, _ = p.derivatives.LoadOrStore(key, c)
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

// derivativeTracer returns the tracer of the plan's slices whose derivatives stay near the plan's memory.
func (p *Plan) derivativeTracer() tracer {
	t := tracer{slicing: p.slicing(), budget: math.Inf(1)}
	if p.staysWhole(p.backend) || p.options.MaxMemory > 0 {
		// Recomputing a step costs more than keeping a few megabytes.
		t.budget = max(2*t.one.liveBytes(), 4<<20)
	}
	return t
}

// derivative returns the function of the operands and the seeds.
func (p *Plan) derivative(d transform.Derivation) transform.Func {
	t := p.derivativeTracer()
	return func(args ...*graph.Value) ([]*graph.Value, error) {
		operands, seeds := args[:len(p.operands)], args[len(p.operands):]
		_, found, err := d.Differentiate(func(operands ...*graph.Value) ([]*graph.Value, error) {
			result := t.trace(p.schedule, operands)
			return []*graph.Value{result}, result.Err()
		}, operands, opkit.Place(seeds, d.Seeded()))
		return lists.Pick(found, d.Found()), err
	}
}

// withRoomToDifferentiate returns p, with more slices if it needs most of the memory.
func (p *Plan) withRoomToDifferentiate() (*Plan, error) {
	const factor = 12
	peak := p.peak
	if peak == 0 { // as in a plan that was moved to another back end
		peak = p.need()
	}
	intermediates := peak - p.schedule.resultBytes()
	if short, ok := errors.AsType[*tensor.MemoryError](lower.Check(p.backend, factor*intermediates)); ok {
		return p.Fit(context.Background(), max(short.Available-p.schedule.resultBytes(), 0)*(1-1.0/factor))
	}
	return p, p.refusal()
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
