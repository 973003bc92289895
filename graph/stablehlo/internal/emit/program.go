package emit

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// maxNesting bounds loops within loops, and expansions of expansions.
const maxNesting = 512

// testHookStep is told of each op that is exported.
var testHookStep = func(graph.Op, []graph.Meta) {}

// refusal is the cause of a failure to export.
type refusal string

func unsupported(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

func (r refusal) Error() string { return "cannot be exported to StableHLO: " + string(r) }

func (refusal) Unwrap() error { return errors.ErrUnsupported }

func errUserDefined(dtype tensor.DType) error {
	return unsupported("%v is a user-defined scalar", dtype)
}

// origin maps a node of an expansion to the one whose line is reported for it. Nil
// maps each node to itself.
type origin func(*graph.Node) *graph.Node

func (o origin) of(n *graph.Node) *graph.Node {
	if o == nil {
		return n
	}
	return o(n)
}

// step is an instruction whose shapes are known.
type step struct {
	engine.Instruction
	blamed *graph.Node
	in     []graph.Meta
	out    []tensor.Spec
}

func (s *step) error(cause error) error {
	err := backstage.Blame(s.blamed, s.in, cause)
	err.Op = s.Op.Name()
	return err
}

// program writes p, and returns its outputs.
func (e *emitter) program(p *engine.Program, inputs []value, from origin) ([]value, error) {
	e.nesting++
	defer func() { e.nesting-- }()
	view := p.View()
	slots := append(slices.Clone(inputs), make([]value, view.NumSlots()-len(inputs))...)
	steps, err := e.measure(view, slots, from)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(steps, func(s *step) bool { return e.definition(s.Op) != nil }) {
		return e.expand(view, steps, inputs)
	}
	for _, s := range steps {
		if err := e.ctx.Err(); err != nil {
			return nil, err
		}
		outputs, err := e.step(s, lists.At(slots, s.Inputs))
		if err != nil {
			return nil, err
		}
		for k, slot := range s.Outputs {
			slots[slot] = outputs[k]
		}
	}
	return lists.At(slots, view.OutputSlots()), nil
}

// measure fills in the dtype and shape of each slot, and returns the instructions whose
// elements are needed. The other slots get no name.
func (e *emitter) measure(view engine.View, slots []value, from origin) ([]*step, error) {
	var steps []*step
	for in := range view.Instructions() {
		s := &step{Instruction: in, blamed: from.of(in.Node), in: lists.Map(lists.At(slots, in.Inputs), value.meta)}
		if err := s.infer(); err != nil {
			return nil, s.error(err)
		} else if e.nesting > maxNesting {
			return nil, s.error(unsupported("loops and expansions are nested more than %d deep", maxNesting))
		}
		for k, slot := range in.Outputs {
			slots[slot].Spec = s.out[k]
		}
		steps = append(steps, s)
	}
	needed := make([]bool, len(slots))
	for _, slot := range view.OutputSlots() {
		needed[slot] = true
	}
	for i, s := range slices.Backward(steps) {
		if !slices.Contains(lists.At(needed, s.Outputs), true) {
			steps[i] = nil
			continue
		}
		for _, slot := range s.Inputs[:lower.DataInputs(s.Op, len(s.Inputs))] {
			needed[slot] = true
		}
		testHookStep(s.Op, s.in)
	}
	return slices.DeleteFunc(steps, func(s *step) bool { return s == nil }), nil
}

func (s *step) infer() error {
	out, err := s.Op.Infer(s.in)
	if err != nil {
		return err
	} else if len(out) != len(s.Outputs) {
		return fmt.Errorf("its Infer gave %d outputs, but %d while tracing", len(out), len(s.Outputs))
	}
	for _, m := range slices.Concat(s.in, out) {
		if m.DType.IsUserDefined() {
			return errUserDefined(m.DType)
		}
	}
	for i, m := range out {
		if _, exact := m.ExactShape(); !exact {
			return whyInexact(s.Op, i)
		}
		spec, err := m.Concrete()
		if err != nil {
			return err
		}
		s.out = append(s.out, spec)
	}
	return nil
}

func whyInexact(op graph.Op, output int) error {
	switch l, loops := op.(transform.Looping); {
	case loops && output < l.Loop().Carries:
		return unsupported("the sizes of a carry change from step to step; use PadToMatch to fix them")
	case loops && l.Loop().Overrun != nil:
		return unsupported("reverse mode through a While keeps a number of steps that depends on data; use a Scan, or ad.JVP")
	}
	return unsupported("the sizes of its result depend on data")
}

// definition returns what op stands for, or nil if it is written directly or not at all.
func (e *emitter) definition(op graph.Op) transform.Definition {
	switch op := op.(type) {
	case transform.Defined:
		return op.Definition()
	case graph.Expander:
		return func(in ...*graph.Value) ([]*graph.Value, error) { return backstage.Expand(e.ctx, op, in) }
	}
	return nil
}

// expand traces all the steps again with their definitions, and compiles them as one, as
// the engine does, so that a derivative shares its work with what it is the derivative of.
func (e *emitter) expand(view engine.View, steps []*step, inputs []value) ([]value, error) {
	leaves := placeholders(inputs)
	values := append(slices.Clone(leaves), make([]*graph.Value, view.NumSlots()-len(leaves))...)
	lastID := make([]uint64, len(steps)) // of the nodes made so far
	for i, s := range steps {
		args := lists.At(values, s.Inputs)
		for k, v := range args {
			if v == nil { // only its shape is read
				spec, _ := s.in[k].Concrete()
				args[k] = graph.Input(spec.DType, spec.Shape...)
			}
		}
		outputs, err := e.replay(s, args)
		if e.ctx.Err() != nil {
			return nil, e.ctx.Err()
		} else if err != nil {
			return nil, s.error(err)
		}
		for k, slot := range s.Outputs {
			values[slot] = outputs[k]
		}
		lastID[i] = graph.Scalar(0).Node().ID()
	}
	return e.compile(lists.At(values, view.OutputSlots()), leaves, inputs, func(n *graph.Node) *graph.Node {
		return steps[sort.Search(len(steps)-1, func(i int) bool { return lastID[i] >= n.ID() })].blamed
	})
}

func (e *emitter) replay(s *step, args []*graph.Value) ([]*graph.Value, error) {
	if _, builtIn := s.Op.(lower.Op); builtIn && len(args) == 0 {
		// Applied again, a constant would turn into data, which the passes do not merge.
		literal := s.Node.Outputs()[0]
		return []*graph.Value{literal.Cast(literal.DType())}, nil
	}
	if define := e.definition(s.Op); define != nil {
		outputs, err := define(args...)
		if err != nil {
			return nil, err
		}
		return outputs, opkit.Failure(outputs)
	}
	return graph.ApplyAll(s.Op, args...)
}

func placeholders(args []value) []*graph.Value {
	return lists.Map(args, func(v value) *graph.Value { return graph.Input(v.DType, v.Shape...) })
}

// call writes the work of f on args.
func (e *emitter) call(f *transform.Function, args []value) ([]value, error) {
	leaves := placeholders(args)
	outputs, err := f.Call(leaves...)
	if err != nil {
		return nil, err
	}
	return e.compile(outputs, leaves, args, nil)
}

// compile writes the graph of outputs, with args in place of its leaves.
func (e *emitter) compile(outputs, leaves []*graph.Value, args []value, from origin) ([]value, error) {
	p, err := engine.Compile(outputs...)
	if err != nil {
		return nil, err
	}
	view := p.View()
	data, err := view.Tensors()
	if err != nil {
		return nil, err
	}
	inputs := make([]value, len(data))
	for slot, t := range data {
		if t != nil {
			inputs[slot] = e.constant(t)
		} else if inputs[slot].Spec, err = view.Meta(slot).Concrete(); err != nil {
			return nil, err
		}
	}
	for i, leaf := range leaves {
		if slot, used := view.Slot(leaf); used {
			inputs[slot] = args[i]
		}
	}
	return e.program(p, inputs, from)
}
