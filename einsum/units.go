package einsum

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/einsum/internal/job"
	"github.com/tfx/tfx/einsum/internal/wide"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// fetch moves a tensor to the host.
func fetch(t *tensor.Tensor) (*tensor.Tensor, error) {
	host, err := device.Download(t)
	if err == nil && host != t {
		err = t.Free()
	}
	return host, err
}

// newWholeWork returns the work of a plan that has no slices.
func newWholeWork(run *job.Job, p *Plan, operands []*tensor.Tensor) job.Work {
	return job.NewSerial(run.NewSum(), func(ctx context.Context, _ int) (func(*job.Sum) error, error) {
		var t *tensor.Tensor
		var exponent int
		var err error
		if run.Scaled {
			t, exponent, err = p.RunScaled(ctx, operands...)
		} else {
			t, err = p.Run(ctx, operands...)
		}
		if err == nil {
			t, err = fetch(t)
		}
		return func(sum *job.Sum) error {
			sum.Terms = []job.Term{{Tensor: t, Exponent: int64(exponent)}}
			return nil
		}, err
	})
}

// gradients computes the value and the gradients of a unit: the slices in which the
// slowest of the sliced labels are fixed.
type gradients struct {
	fixed   []slicedLabel
	engine  *engine.Engine
	program *engine.Program
	// The operands and then the cotangent, and their placeholders.
	tensors []*tensor.Tensor
	inputs  []*graph.Value
	outputs []int // for each, the tensor whose shape it has
}

// newGradientWork sets the units and the outputs of run.
func newGradientWork(ctx context.Context, run *job.Job, p *Plan, operands []*tensor.Tensor, cotangent *tensor.Tensor) (job.Work, error) {
	g := &gradients{engine: engine.New(engine.Options{Backend: p.backend}), tensors: append(slices.Clone(operands), cotangent), outputs: []int{len(operands)}}
	wanted := make([]bool, len(operands))
	for i, spec := range p.operands {
		if wanted[i] = opkit.IsInexact(spec.DType); wanted[i] {
			g.outputs, run.Outputs = append(g.outputs, i), append(run.Outputs, job.NewOutput(spec, i))
		}
	}
	if len(g.outputs) == 1 {
		return nil, fmt.Errorf("%w: operands of dtype %v have no gradients; convert one to a floating-point dtype", ErrOperand, cotangent.DType())
	}
	t := p.derivativeTracer()
	if p.loop != nil {
		// A scaled unit is one slice.
		free := 0
		if !run.Scaled {
			free = p.loop.freeInUnit()
		}
		t.slicing, g.fixed = &slicing{one: p.loop.one, labels: p.loop.labels[:free]}, p.loop.labels[free:]
	}
	run.Units, run.Grain = int(combinations(g.fixed)), int(combinations(t.labels))
	run.UnitCost = 3 * math.Exp2(p.tree.Log2Flops()) / float64(run.Units)
	if run.Scaled {
		unit, err := g.scaledUnit(ctx, p, t, append(wanted, true))
		return job.NewSerial(run.NewSum(), unit), err
	}
	return job.NewSerial(run.NewSum(), g.unit), g.compile(p, t, wanted)
}

// freeInUnit returns how many of the fastest labels vary within a unit. Larger units
// share more work between their slices, and smaller ones are lost and shared out better.
func (l *loop) freeInUnit() int {
	var seconds float64
	for i := range l.one.steps {
		seconds += l.one.work(i) / workPerSecond
	}
	for k, label := range l.labels {
		seconds *= float64(label.size)
		if units := combinations(l.labels[k+1:]); (seconds > 0.05 || units < 64) && (seconds > 5 || units < 1<<14) {
			return k
		}
	}
	return len(l.labels)
}

func (g *gradients) compile(p *Plan, t tracer, wanted []bool) (err error) {
	var labels []int
	for _, l := range g.fixed {
		labels = append(labels, l.label)
	}
	unit := &schedule{binding: p.schedule.without(distinct(labels))}
	for i, x := range g.tensors {
		g.inputs = append(g.inputs, graph.Input(x.DType(), g.cut(i, 0)(x).Shape()...))
	}
	n, d := len(wanted), transform.Derivation{Mode: transform.Reverse, In: wanted, Out: []bool{true}}
	values, found, err := d.Differentiate(func(operands ...*graph.Value) ([]*graph.Value, error) {
		value := t.trace(unit, operands)
		return []*graph.Value{value}, value.Err()
	}, g.inputs[:n], g.inputs[n:])
	if err == nil {
		g.program, err = engine.Compile(slices.Concat(values, lists.Pick(found, wanted))...)
	}
	return err
}

// cut returns the view that a unit has of a tensor with the shape of tensors[i].
func (g *gradients) cut(i, unit int) func(*tensor.Tensor) *tensor.Tensor {
	return func(t *tensor.Tensor) *tensor.Tensor {
		n := unit
		for _, l := range g.fixed {
			axes := l.output
			if i < len(g.tensors)-1 {
				axes = nil
				for _, at := range l.operands {
					if at.operand == i {
						axes = append(axes, at.axis)
					}
				}
			}
			for _, axis := range axes {
				t, _ = t.Slice(axis, n%l.size, n%l.size+1, 1) // which is in range
			}
			n /= l.size
		}
		return t
	}
}

func (g *gradients) unit(ctx context.Context, n int) (add func(*job.Sum) error, err error) {
	var bindings []engine.Binding
	for i, t := range g.tensors {
		bindings = append(bindings, engine.Bind(g.inputs[i], g.cut(i, n)(t)))
	}
	out, err := g.engine.Run(ctx, g.program, bindings...)
	for i := 0; i < len(out) && err == nil; i++ {
		out[i], err = fetch(out[i])
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return func(sum *job.Sum) (err error) {
		for k := 0; k < len(g.outputs) && err == nil; k++ {
			err = sum.Add(k, g.cut(g.outputs[k], n), job.Term{Tensor: out[k]})
		}
		return err
	}, nil
}

// scaledUnit returns the function that walks through one slice, with unbounded exponents.
func (g *gradients) scaledUnit(ctx context.Context, p *Plan, t tracer, wanted []bool) (job.Unit, error) {
	s, last := p.schedule, len(g.tensors)-1
	if s.empty() {
		return func(context.Context, int) (func(*job.Sum) error, error) {
			return func(*job.Sum) error { return nil }, nil
		}, nil
	}
	tensors := slices.Clone(g.tensors)
	var err error
	if tensors[last], err = conjugate(p.backend, tensors[last]); err != nil {
		return nil, err
	}
	operands, err := s.measureAll(ctx, tensors)
	if err != nil {
		return nil, err
	}
	k := newWalker(t.one.loop(), p.backend)
	return func(ctx context.Context, n int) (func(*job.Sum) error, error) {
		w, u := k.newWalk(ctx, s.newPosition(), [][]measured{operands}, wanted)
		w.at.seek(g.fixed, n)
		terms := map[int]job.Term{}
		w.budget, w.emit = t.budget, func(operand int, found *wide.Tensor) {
			part, labels := w.at.part(tensors[operand], s.axesOf(operand))
			term, err := wide.Fetch(found, labels, part.Shape())
			if err == nil && operand != last {
				term.Tensor, err = conjugate(nil, term.Tensor)
			}
			terms[operand], u.failure = term, err
		}
		return func(sum *job.Sum) (err error) {
			for i := 0; i < len(g.outputs) && err == nil; i++ {
				operand := g.outputs[i]
				err = sum.Add(i, func(t *tensor.Tensor) *tensor.Tensor {
					part, _ := w.at.part(t, s.axesOf(operand))
					return part
				}, terms[operand])
			}
			return err
		}, w.all()
	}, nil
}

func conjugate(backend device.Backend, t *tensor.Tensor) (*tensor.Tensor, error) {
	if !t.DType().IsComplex() {
		return t, nil
	}
	return graph.Eager(backend, t).Conj().Tensor()
}
