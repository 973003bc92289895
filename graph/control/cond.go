package control

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// Cond returns onTrue() if the bool scalar pred is true, and otherwise onFalse().
// Only that branch runs.
//
// If pred is traced, so are both branches, and their results must have the same dtype
// and shape. What a branch computes from eager values alone is computed while it is
// traced; to put that off, make them operands of [CondWith].
func Cond(pred *graph.Value, onTrue, onFalse func() *graph.Value) *graph.Value {
	branch := func(f func() value) func([]value) []value {
		if f == nil {
			return nil
		}
		return func([]value) []value { return []value{f()} }
	}
	results, err := CondWith(pred, branch(onTrue), branch(onFalse))
	if err != nil {
		return graph.Fail(cond{}.Name(), err)
	}
	return results[0]
}

// CondWith is like [Cond] for branches that take operands and return several values.
func CondWith(pred *graph.Value, onTrue, onFalse func(operands []*graph.Value) []*graph.Value, operands ...*graph.Value) ([]*graph.Value, error) {
	name, in := cond{}.Name(), append([]value{pred}, operands...)
	if onTrue == nil || onFalse == nil {
		return nil, graph.Fail(name, errNilFunc, in...).Err()
	}
	if err := checkPredicate(pred.Meta()); err != nil || opkit.Check(name, in...) != nil {
		return nil, graph.Fail(name, err, in...).Err()
	}
	branches := [2]transform.Func{checked(name, onFalse), checked(name, onTrue)}
	if pred.IsTraced() {
		for b, f := range branches {
			branches[b] = transform.WithScalars(f, operands)
		}
		return choose(pred, branches, [2][]value{operands, operands})
	}
	t, _ := pred.Tensor()
	b, err := taken(t)
	if err != nil {
		return nil, graph.Fail(name, err, in...).Err()
	}
	results, err := branches[b](slices.Clone(operands)...)
	if err != nil {
		return nil, err
	}
	// A weak scalar gets a precision, as it would if pred were traced.
	return lists.Map(results, func(v value) value { return v.Cast(v.DType()) }), nil
}

var errNilFunc = errors.New("a function is nil")

// checked returns f with an error if it returns nothing or a failure.
func checked(op string, f func([]value) []value) transform.Func {
	return func(args ...value) ([]value, error) {
		results := f(args)
		if len(results) == 0 {
			return nil, graph.Fail(op, errors.New("a function returned no values")).Err()
		}
		return results, opkit.Check(op, results...)
	}
}

func checkPredicate(m graph.Meta) error {
	if m.DType != tensor.Bool {
		return fmt.Errorf("%w: the predicate is %v, not bool; compare it with something first", tensor.ErrDType, m)
	}
	if m.Rank() != 0 {
		return fmt.Errorf("%w: the predicate is %v, not a scalar; reduce it, or use Select", tensor.ErrShape, m)
	}
	return nil
}

// taken returns 1 if any element of a predicate is true, and otherwise 0. On a
// device, it waits for the predicate.
func taken(pred *tensor.Tensor) (int, error) {
	pred, err := device.Download(pred)
	for x := range pred.Values() {
		if x == true {
			return 1, nil
		}
	}
	return 0, err
}

// choose traces each branch on its arguments, and applies the op that runs one.
func choose(pred value, branches [2]transform.Func, args [2][]value) ([]value, error) {
	var c cond
	in := inputs{values: []value{pred}}
	for b, f := range branches {
		fn, captured, err := transform.Trace(f, args[b])
		if err != nil {
			return nil, err
		}
		c.branches[b], c.args[b] = fn, in.add(slices.Concat(args[b], captured))
	}
	return graph.ApplyAll(c, in.values...)
}

// inputs collects the inputs of a cond.
type inputs struct {
	values    []value
	positions map[value]int
}

// add returns the positions of values, of which it adds each only once.
func (in *inputs) add(values []value) []int {
	if in.positions == nil {
		in.positions = map[value]int{}
	}
	return lists.Map(values, func(v value) int {
		if _, ok := in.positions[v]; !ok {
			in.positions[v], in.values = len(in.values), append(in.values, v)
		}
		return in.positions[v]
	})
}

// cond runs branch 0 or 1, as its first input is false or true.
type cond struct {
	branches [2]*transform.Function
	args     [2][]int // the inputs that each branch takes
	extension
}

func (cond) Name() string { return "cond" }

func (c cond) Attrs() []graph.Attr {
	return []graph.Attr{
		{Name: "true", Value: fmt.Sprint(c.branches[1], c.args[1])},
		{Name: "false", Value: fmt.Sprint(c.branches[0], c.args[0])},
	}
}

func (c cond) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) <= slices.Max(slices.Concat(c.args[0], c.args[1], []int{0})) {
		return nil, opkit.ErrInputs
	}
	err := checkPredicate(in[0])
	var of [2][]graph.Meta
	for b := 0; b < 2 && err == nil; b++ {
		of[b], err = c.branches[b].Infer(lists.At(in, c.args[b]))
	}
	if err != nil {
		return nil, err
	}
	if len(of[0]) != len(of[1]) {
		return nil, fmt.Errorf("the true branch returns %d values and the false branch %d; return as many from both", len(of[1]), len(of[0]))
	}
	out := make([]graph.Meta, len(of[0]))
	for i := range out {
		if out[i], err = either(of[1][i], of[0][i]); err != nil {
			return nil, fmt.Errorf("%w: result %d is %v if true but %v if false; Convert, Reshape or Pad one to match the other", err, i, of[1][i], of[0][i])
		}
	}
	return out, nil
}

// either returns what is known of a result of both branches. Only sizes that depend
// on data may differ.
func either(m, n graph.Meta) (graph.Meta, error) {
	if m.DType != n.DType {
		return m, tensor.ErrDType
	}
	if m.Rank() != n.Rank() {
		return m, tensor.ErrShape
	}
	both := graph.Meta{DType: m.DType, Extents: make([]graph.Extent, m.Rank())}
	for axis, x := range m.Extents {
		_, exactX := x.Exact()
		_, exactY := n.Extents[axis].Exact()
		if !exactX || !exactY {
			continue
		}
		var agree bool
		if both.Extents[axis], agree = x.Unify(n.Extents[axis]); !agree {
			return m, tensor.ErrShape
		}
	}
	return both, nil
}

func (c cond) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	b, err := taken(in[0])
	if err != nil {
		return nil, err
	}
	return c.branches[b].Run(ctx, backend, lists.At(in, c.args[b]))
}

// Depends implements transform.Dependent.
func (c cond) Depends(in []bool, flow transform.Flow) []bool {
	out := c.branches[0].Depends(lists.At(in, c.args[0]), flow)
	for i, marked := range c.branches[1].Depends(lists.At(in, c.args[1]), flow) {
		out[i] = out[i] || marked || in[0]
	}
	return out
}

// HasUserRules implements transform.UserRuled.
func (c cond) HasUserRules() bool {
	return c.branches[0].HasUserRules() || c.branches[1].HasUserRules()
}

// extension is embedded in ops that may also keep what a derivative needs.
type extension struct {
	base            graph.Op
	inputs, outputs int // of base
}

// Extends lets a program run the op in place of its base.
func (x extension) Extends() (base graph.Op, inputs, outputs int) { return x.base, x.inputs, x.outputs }
