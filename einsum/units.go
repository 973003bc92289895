package einsum

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/einsum/internal/job"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/transform"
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
func newGradientWork(run *job.Job, p *Plan, operands []*tensor.Tensor, cotangent *tensor.Tensor) (job.Work, error) {
	g := &gradients{engine: engine.New(engine.Options{Backend: p.backend}), tensors: append(slices.Clone(operands), cotangent), outputs: []int{len(operands)}}
	wanted := make([]bool, len(operands))
	for i, spec := range p.operands {
		if wanted[i] = transform.IsInexact(spec.DType); wanted[i] {
			g.outputs, run.Outputs = append(g.outputs, i), append(run.Outputs, job.NewOutput(spec, i))
		}
	}
	if len(g.outputs) == 1 {
		return nil, fmt.Errorf("%w: operands of dtype %v have no gradients; convert one to a floating-point dtype", ErrOperand, cotangent.DType())
	}
	t := p.derivativeTracer()
	if p.loop != nil {
		// A scaled unit is one slice, whose exponent suits its gradients even if its value is 0.
		free := 0
		if !run.Scaled {
			free = p.loop.freeInUnit()
		}
		t.slicing, g.fixed = &slicing{one: p.loop.one, labels: p.loop.labels[:free]}, p.loop.labels[free:]
	}
	run.Units, run.Grain = int(combinations(g.fixed)), int(combinations(t.labels))
	run.UnitCost = 3 * math.Exp2(p.tree.Log2Flops()) / float64(run.Units)
	return job.NewSerial(run.NewSum(), g.unit), g.compile(p, t, wanted, run.Scaled)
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

func (g *gradients) compile(p *Plan, t tracer, wanted []bool, scaled bool) (err error) {
	var labels []int
	for _, l := range g.fixed {
		labels = append(labels, l.label)
	}
	unit := &schedule{binding: p.schedule.without(distinct(labels))}
	for i, x := range g.tensors {
		g.inputs = append(g.inputs, graph.Input(x.DType(), g.cut(i, 0)(x).Shape()...))
	}
	n, d := len(wanted), transform.Derivation{Mode: transform.Reverse, In: wanted, Out: []bool{true, false}}
	values, found, err := d.Differentiate(func(operands ...*graph.Value) ([]*graph.Value, error) {
		exponent := graph.Scalar(0)
		if scaled {
			t.exponent, t.found = exponent, func(found *graph.Value) { exponent = found }
		}
		value := t.trace(unit, operands)
		return []*graph.Value{value, exponent.Cast(tensor.Int64)}, value.Err()
	}, g.inputs[:n], []*graph.Value{g.inputs[n], nil})
	if err == nil {
		g.program, err = engine.Compile(slices.Concat(values[:1], transform.Pick(found, wanted), values[1:])...)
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
	return func(sum *job.Sum) error {
		exponent, err := out[len(out)-1].At()
		for k := 0; k < len(g.outputs) && err == nil; k++ {
			err = sum.Add(k, g.cut(g.outputs[k], n), job.Term{Tensor: out[k], Exponent: exponent.(int64)})
		}
		return err
	}, nil
}
