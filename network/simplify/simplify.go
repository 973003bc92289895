// Package simplify makes a network cheaper to contract by looking at the values in its tensors.
//
// It applies these rules until none is left to apply:
//
//   - A value of a label that some tensor forbids is removed, and a label with one value is fixed.
//   - Two labels that some tensor ties one to one, as a diagonal or anti-diagonal does, become one.
//   - Two tensors are contracted if the result is no larger than one of them.
//   - A tensor that is an outer product is split. One of higher rank is split if a greedy path
//     for the network is then cheaper.
//
// Only zeros are taken for zeros: there is no threshold, except that a sum that cancels to
// within its own rounding error is 0.
package simplify

import (
	"context"
	"fmt"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// Options configure [Network]. The zero value gives the defaults.
type Options struct {
	// Semiring is that in which the network will be contracted. Tensors are split only
	// in the ordinary one, and only if they are real or complex.
	Semiring dotgeneral.Semiring
	// KeepLabels forbids summing over a label and splitting across a new one, so that
	// [Result.Trace] knows every label. Marginals and best assignments need that.
	KeepLabels bool

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Result is a simplified network. Its contraction has the dtype, the shape and, to rounding, the
// value of the original's. A scale beyond the dtype's range is spread over several scalar operands.
type Result struct {
	network.Contraction
	traces map[int]trace
}

type trace struct {
	label  int
	values []int
}

// Trace tells what has become of a label of the original. Where the label now has the value
// i, the original had values[i]. If it was fixed, now is -1 and values has one element. If it
// was summed, or there was no such label, values is nil.
func (r Result) Trace(label int) (now int, values []int) {
	if t, ok := r.traces[label]; ok {
		return t.label, append([]int(nil), t.values...)
	}
	return -1, nil
}

// Network simplifies c, which must have its tensors on the host, and does not modify it. The time
// is close to linear in the number of elements. Integers are never made to wrap, so the result
// for the ordinary semiring also holds modulo any number.
//
// A network is returned as it is if it has an empty axis, a registered dtype, a NaN, or an
// infinity other than the semiring's zero. In a semiring other than the ordinary one, so is a
// network of several dtypes, or of integers whose product might saturate.
func Network(ctx context.Context, c network.Contraction, opts Options) (Result, error) {
	if ctx == nil || c.Expr == nil || len(c.Tensors) == 0 {
		return Result{}, fmt.Errorf("simplify: %w: a context, and a contraction with its tensors, are needed", tensor.ErrNil)
	}
	in, err := newSource(c)
	if err != nil {
		return Result{}, err
	}
	if err := opts.Semiring.Check(in.dtype); err != nil {
		return Result{}, err
	}
	switch d := in.dtype; {
	case in.empty || in.mixed && opts.Semiring != dotgeneral.Ordinary:
	case d.IsComplex():
		return run(ctx, in, opts, complexRing(d))
	case d.IsFloat():
		return run(ctx, in, opts, realRing(d, opts.Semiring))
	case d.IsInteger() || d == tensor.Bool:
		return run(ctx, in, opts, integerRing(d, opts.Semiring, len(in.Specs)))
	}
	return in.unchanged(), nil
}

// fewTensors is the size up to which networks are compared by their best paths.
const fewTensors = 10

func run[T number](ctx context.Context, in *source, opts Options, r ring[T]) (Result, error) {
	n := &net[T]{ring: r, keep: opts.KeepLabels}
	if ok, err := n.load(in); err != nil || !ok {
		return in.unchanged(), err
	}
	if err := n.reduce(ctx); err != nil {
		return Result{}, err
	}
	best, err := n.result(in)
	if err == nil && n.splitAll() {
		var split Result
		if err = n.reduce(ctx); err == nil {
			split, err = n.result(in)
		}
		if err == nil {
			best, err = cheaper(ctx, best, split)
		}
	}
	// The rules never widen a network, but the tensors that restore open labels, and the
	// scale, can outweigh what they save on a very small one.
	if err == nil && len(in.Tensors) <= fewTensors {
		return cheaper(ctx, in.unchanged(), best)
	}
	return best, err
}

// cheaper returns b unless it is dearer than a.
func cheaper(ctx context.Context, a, b Result) (Result, error) {
	var optimizer pathopt.Optimizer = pathopt.Greedy{}
	if max(len(a.Tensors), len(b.Tensors)) <= fewTensors {
		optimizer = pathopt.Optimal{}
	}
	treeA, err := a.Optimize(ctx, optimizer)
	if err != nil {
		return a, err
	}
	treeB, err := b.Optimize(ctx, optimizer)
	if err != nil || treeB.Log2Flops() > treeA.Log2Flops() {
		return a, err
	}
	return b, nil
}
