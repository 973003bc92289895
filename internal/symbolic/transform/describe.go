package transform

import "github.com/tfx/tfx/graph"

// These let an exporter see into ops whose attributes are not enough.

// Definition computes an op's outputs with other ops, from inputs of concrete shapes.
type Definition Func

// Defined is an op that has a better way to run than its Definition.
type Defined interface{ Definition() Definition }

// Branch is a function, and the positions of its arguments among an op's inputs.
type Branch struct {
	*Function
	Args []int
}

// Branching is an op that runs branch 1 if any element of its first input is true,
// and otherwise branch 0.
type Branching interface{ Branches() [2]Branch }

// Loop is a scan or a while. Its inputs are carries, xs and constants, as are the
// parameters of its body; the outputs of both are carries and ys. Steps lie along
// the last axis of xs and ys.
type Loop struct {
	Body        *Function
	Carries, Xs int
	Reverse     bool
	// Length is the cap of a while, or the number of steps of a scan with no xs.
	Length int
	// Overrun is nil for a scan. A while goes on until no element of its first carry
	// is true, and fails with Overrun if that takes more than Length steps.
	Overrun error
}

// Looping is an op that is a Loop.
type Looping interface{ Loop() Loop }

// IsTie reports whether op's output is its first input, and if so whether it is a
// barrier, which must not be merged with that input.
func IsTie(op graph.Op) (ok, isBarrier bool) {
	t, ok := op.(tie)
	return ok, ok && t == barrierOp
}
