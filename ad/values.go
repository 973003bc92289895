package ad

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// GradOf returns the gradient of the real scalar loss with respect to target, which
// is zeros if loss does not depend on it. See [GradsOf].
func GradOf(loss, target *graph.Value) *graph.Value {
	grads, err := GradsOf(loss, target)
	if err != nil {
		return graph.Fail("grad", err)
	}
	return opkit.OrZeros(grads, []value{target})[0]
}

// GradsOf returns the gradients of the real scalar loss with respect to targets, in one
// sweep. A gradient is nil if no derivative passes from its target to loss.
//
// A target is any traced value, or an eager one that has a history, such as a
// variable of a [Tape]. It must be floating-point or complex.
func GradsOf(loss *graph.Value, targets ...*graph.Value) ([]*graph.Value, error) {
	if err := cmp.Or(checkLoss("grad", loss), checkTargets("grad", targets), checkNotSet("grad", targets, []value{loss})); err != nil {
		return nil, err
	}
	return pull(transform.Problem{Path: transform.Path{Sources: targets, Outputs: []value{loss}}}, seedOf(loss))
}

func seedOf(loss value) []value { return []value{graph.Scalar(1).Cast(loss.DType())} }

// JVPOf returns the tangents of outputs, given one for each of targets, which are as
// for [GradsOf]. A nil tangent that is given is zero. One that is returned says that
// no derivative passes to its output.
func JVPOf(outputs, targets, tangents []*graph.Value) ([]*graph.Value, error) {
	if err := cmp.Or(opkit.Check("jvp", outputs...), checkTargets("jvp", targets), checkNotSet("jvp", targets, outputs)); err != nil {
		return nil, err
	}
	tangents, err := checkSeeds("jvp", "tangent", tangents, targets)
	if err != nil {
		return nil, err
	}
	stencil, err := transform.Locate(along(transform.Problem{Path: transform.Path{Sources: targets, Outputs: outputs}}, tangents))
	if err != nil {
		return nil, err
	}
	return push(stencil, transform.Forward, tangents)
}

// VJPOf returns the cotangents of targets, given one for each of outputs. Nil is as
// for [JVPOf].
func VJPOf(outputs, targets, cotangents []*graph.Value) ([]*graph.Value, error) {
	if err := cmp.Or(opkit.Check("vjp", outputs...), checkTargets("vjp", targets), checkNotSet("vjp", targets, outputs)); err != nil {
		return nil, err
	}
	cotangents, err := checkSeeds("vjp", "cotangent", cotangents, outputs)
	if err != nil {
		return nil, err
	}
	return pull(transform.Problem{Path: transform.Path{Sources: targets, Outputs: outputs}}, cotangents)
}

func checkLoss(op string, loss value) error {
	switch dtype := loss.DType(); {
	case loss.Rank() != 0:
		return fail(op, fmt.Errorf("%w: the loss is not a scalar; Sum it, or use VJP or Jacobian", tensor.ErrShape), loss)
	case dtype.IsComplex():
		return fail(op, fmt.Errorf("%w: the loss is complex; take its Real or Abs, or use VJP", tensor.ErrDType), loss)
	case !opkit.IsInexact(dtype):
		return fail(op, fmt.Errorf("%w: the loss is %v, which has no derivative; compute it in floating point", tensor.ErrDType, dtype), loss)
	}
	return nil
}

// checkInexact fails unless every value has a derivative.
func checkInexact(op string, values []value) error {
	if i := slices.IndexFunc(values, func(v value) bool { return !opkit.IsInexact(v.DType()) }); i >= 0 {
		return fail(op, fmt.Errorf("%w: target %d is %v, which has no derivative; Convert it to floating point first, or leave it out", tensor.ErrDType, i, values[i].DType()), values...)
	}
	return nil
}

func checkTargets(op string, targets []value) error {
	if err := checkInexact(op, targets); err != nil {
		return err
	}
	if slices.ContainsFunc(targets, func(v value) bool { return !v.IsTraced() && len(v.Node().Inputs()) == 0 }) {
		return fail(op, errors.New("a target is eager, and its uses were not recorded; make it a Variable of a Tape or a graph.Data, or differentiate a function"), targets...)
	}
	if slices.ContainsFunc(targets, func(v value) bool { return backstage.Superseded(v).Load() }) {
		return fail(op, errors.New("a target was computed inside a function that has been differentiated, and the results follow from a copy of it; compute it outside that function"), targets...)
	}
	return nil
}

// checkSeeds returns the given derivatives of values, in the dtypes of those.
func checkSeeds(op, kind string, seeds, values []value) ([]value, error) {
	if len(seeds) != len(values) {
		return nil, fail(op, fmt.Errorf("there are %d %ss for %d values; give one for each, or nil for zero", len(seeds), kind, len(values)), values...)
	}
	checked := make([]value, len(seeds))
	for i, seed := range seeds {
		dtype, what := values[i].DType(), fmt.Sprintf("%s %d", kind, i)
		switch {
		case seed == nil || !opkit.IsInexact(dtype):
			continue
		case seed.DType().IsComplex() && !dtype.IsComplex():
			return nil, fail(op, fmt.Errorf("%w: %s is complex, but its value is %v; take its Real", tensor.ErrDType, what, dtype), seed)
		}
		checked[i] = transform.Expect(op, what, seed.Cast(dtype), values[i].Dims())
	}
	return checked, opkit.Failure(checked)
}
