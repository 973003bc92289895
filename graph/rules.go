package graph

import (
	"errors"

	"github.com/tfx/tfx/internal/base/rulebook"
)

// Differentiable is an Op with a rule for forward mode. Reverse mode transposes
// what the rule computes, so one rule serves both.
//
// Rules are written with ordinary operations, on values that may be eager or
// traced, so they can be differentiated in turn. They must not change their slices.
// A nil derivative, given or returned, is zero. Any other that a rule returns is cast
// to the right dtype, and broadcast or summed to the right shape.
//
// An [Expander] with no rule is differentiated and batched through its expansion.
type Differentiable interface {
	Op
	// JVP returns a tangent for each output, given one for each input. It must be
	// linear in the tangents, at least one of which is not nil.
	JVP(in, out, tangents []*Value) ([]*Value, error)
}

// ReverseDifferentiable is an Op with a rule of its own for reverse mode.
type ReverseDifferentiable interface {
	Op
	// VJP returns a cotangent for each input, given one for each output: the
	// adjoint of the derivative under the inner product Re<a, b>. Those that are
	// not wanted are ignored.
	VJP(in, out, cotangents []*Value, wanted []bool) ([]*Value, error)
}

// Linear is an Op that can be applied to tangents. Unless it is also
// [Differentiable], it is linear in all its inputs together, and needs no other rule.
type Linear interface {
	Op
	// Transpose is like VJP, for the inputs in which the op is used linearly. Of
	// those, it may use only the dtypes and the Dims.
	Transpose(in, cotangents []*Value, linear []bool) ([]*Value, error)
}

// PiecewiseConstant is an Op that may be a step function, as a comparison is.
type PiecewiseConstant interface {
	Op
	// IsPiecewiseConstant reports whether the derivative is zero wherever there is one.
	IsPiecewiseConstant() bool
}

// Batchable is an Op that can be applied to a batch at once.
type Batchable interface {
	Op
	// Batch returns the outputs for inputs of which those marked have one more axis,
	// the last. An output that varies over the batch has that axis too.
	Batch(in []*Value, batched []bool) ([]*Value, error)
}

// hasOwnRules reports whether expanding op would lose how to differentiate it.
func hasOwnRules(op Op) bool {
	switch op.(type) {
	case Differentiable, ReverseDifferentiable, PiecewiseConstant, rulebook.Holder:
		return true
	}
	_, registered := rulebook.Named.Load(op.Name())
	return registered
}

// only returns the result of a rule that is about the first of n values alone.
func only(v *Value, n int) ([]*Value, error) {
	all := make([]*Value, n)
	if all[0] = v; v == nil {
		return all, nil
	}
	return all, v.Err()
}

// plus adds two derivatives, either of which may be nil.
func plus(v, w *Value) *Value {
	switch {
	case v == nil:
		return w
	case w == nil:
		return v
	}
	return v.Add(w)
}

// conjugate is Conj, without a node for a real value.
func conjugate(v *Value) *Value {
	if !v.DType().IsComplex() {
		return v
	}
	return v.Conj()
}

var errNonlinear = errors.New("it is not linear in the tangents that it is given")

// batchSize is the parameter that names the last axis of an op's first input.
func batchSize(in []*Value) Dim { return (&atom{axis: in[0].Rank() - 1}).dim() }
