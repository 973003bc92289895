package ad

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/backstage"
	"github.com/tfx/tfx/internal/transform"
)

// Tape tracks eager variables. What is computed from them keeps its history, for as
// long as it is itself kept, and nothing else does. The zero Tape is ready to use, and
// safe for concurrent use. A nil Tape records nothing, and its variables have failed.
type Tape struct {
	paused    atomic.Int64
	mu        sync.Mutex // guards variables
	variables []*Variable
}

// tapeUses tells Jit whether a trace may have seen a variable, which can change.
var tapeUses atomic.Uint64

// Recording reports whether operations on the tape's variables are being tracked.
func (t *Tape) Recording() bool {
	tapeUses.Add(1)
	return t != nil && t.paused.Load() == 0
}

// NoGrad calls f with the tape's tracking off, in every goroutine.
func (t *Tape) NoGrad(f func()) {
	if t != nil {
		t.paused.Add(1)
		defer t.paused.Add(-1)
	}
	if f != nil {
		f()
	}
}

// Variable is a tracked value, and the gradient that has accumulated for it.
type Variable struct {
	tape        *Tape
	mu          sync.Mutex
	value, grad value
}

// Variable returns a variable that starts as the eager, floating-point or complex v. If
// v is not, the variable's Value has failed. It lives as long as the tape.
func (t *Tape) Variable(v *graph.Value) *Variable {
	x := &Variable{tape: t, value: t.track(v)}
	if t == nil {
		return x
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.variables = append(t.variables, x)
	return x
}

func (t *Tape) track(v value) value {
	const op = "variable"
	if err := checkInexact(op, []value{v}); err != nil {
		return graph.Fail(op, err)
	}
	if t == nil {
		return graph.Fail(op, errors.New("the Tape is nil, or the Variable came from none"), v)
	}
	if v.IsTraced() {
		return graph.Fail(op, errors.New("the value is traced; use GradOf on it, or make it with graph.Eager"), v)
	}
	return backstage.Record(t, v.StopGradient())
}

// Backward adds the gradient of the eager, real scalar loss to that of each variable
// on which it depends. It is an error if there is none. The gradients have no history;
// for ones that can be differentiated again, use [GradsOf].
func (t *Tape) Backward(loss *graph.Value) error {
	const op = "backward"
	if err := checkLoss(op, loss); err != nil {
		return err
	}
	if loss.IsTraced() {
		return fail(op, errors.New("the loss is traced; use GradsOf"), loss)
	}
	variables := slices.DeleteFunc(t.all(), func(x *Variable) bool { return x.Value().Err() != nil })
	targets := transform.Map(variables, (*Variable).Value)
	grads, err := pull(transform.Problem{Path: transform.Path{Sources: targets, Outputs: []value{loss}}, Constant: true}, seedOf(loss))
	if err != nil {
		return err
	}
	if cmp.Or(grads...) == nil {
		return fail(op, errors.New("the loss depends on no variable of this tape; compute it from their current values, outside NoGrad"), loss)
	}
	for i, x := range variables {
		if grads[i] != nil {
			err = cmp.Or(err, x.accumulate(grads[i]))
		}
	}
	return err
}

func (t *Tape) all() []*Variable {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.variables)
}

func (x *Variable) accumulate(grad value) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.grad = transform.Plus(x.grad, grad)
	return x.grad.Err()
}

// ClearGrads forgets the gradients of all the tape's variables.
func (t *Tape) ClearGrads() {
	for _, x := range t.all() {
		x.ClearGrad()
	}
}

func (x *Variable) orZero() *Variable {
	if x == nil {
		return new(Variable)
	}
	return x
}

// Value returns the variable's current value.
func (x *Variable) Value() *graph.Value {
	tapeUses.Add(1)
	x = x.orZero()
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.value
}

// Grad returns the sum of the gradients since it was last cleared, or nil if there has
// been none.
func (x *Variable) Grad() *graph.Value {
	tapeUses.Add(1)
	x = x.orZero()
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.grad
}

// ClearGrad forgets the variable's gradient.
func (x *Variable) ClearGrad() {
	x = x.orZero()
	x.mu.Lock()
	defer x.mu.Unlock()
	x.grad = nil
}

// Set gives the variable a new value, with no history and no gradient. Its shape may
// differ. If v is not fit to be a variable, nothing changes.
func (x *Variable) Set(v *graph.Value) error {
	if v = x.orZero().tape.track(v); v.Err() != nil {
		return v.Err()
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.value, x.grad = v, nil
	return nil
}
