package pathopt

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Tree is a complete contraction order for one network, with its costs. It is
// immutable, and shares no memory with the Network it was made from.
//
// A tree may be sliced: its steps then run once for each combination of values
// of the sliced labels, on operands that lack those labels. The slices' results
// are summed, or placed side by side along a sliced output label.
type Tree struct {
	whole    *checked
	net      *checked // one slice: whole, less the sliced labels
	sliced   []int32  // ascending
	merges   []merge
	costs    []stepCost
	summedAt []int32 // by label: the id of the first result without it, or none

	slices, flops, size, peak, time float64 // all log2
}

type stepCost struct {
	flops, size extent
	time        float64 // log2 of seconds
	perSlice    bool
}

// Step is one contraction in a Tree, within one slice.
type Step struct {
	// Inputs holds the ids of one or two tensors. With n operands, ids 0 to
	// n-1 are the operands and id n+i is the result of step i.
	Inputs []int

	// Labels holds the distinct labels of the result, in ascending order.
	// Sliced labels are left out.
	Labels []int

	Log2Flops float64 // log2 of the step's multiply-adds
	Log2Size  float64 // log2 of the number of elements in the result
	Seconds   float64 // the predicted time of running the step once

	// PerSlice reports whether an operand under the step has a sliced label.
	// If not, its result is the same in every slice.
	PerSlice bool

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// NewTree returns the tree that contracts net along path, which must leave one
// tensor. A step of three or more tensors becomes pairwise steps in greedy
// order. A network of one tensor gets exactly one step, and its path may be
// empty.
//
// For a network of n axes, NewTree takes O(n log n) time. If a step must be
// split, it also takes the time of [Tree.Steps].
func NewTree(net *Network, path Path) (*Tree, error) {
	c, err := check(net)
	if err != nil {
		return nil, err
	}
	merges, spans, err := parsePath(len(c.terms), path)
	if err != nil {
		return nil, err
	}
	t := newTree(c, merges)
	if len(spans) > 0 {
		t = t.reorder(spans)
	}
	return t, nil
}

var errNoTree = errors.New("pathopt: a Tree must come from NewTree or an Optimizer")

// made is false for the nil that a failed search returns, and for the zero Tree.
func (t *Tree) made() bool { return t != nil && t.net != nil }

func (t *Tree) orEmpty() *Tree {
	if t == nil {
		return new(Tree)
	}
	return t
}

// Log2Flops returns log2 of the multiply-adds of all the steps, times the
// number of slices.
func (t *Tree) Log2Flops() float64 { return t.orEmpty().flops }

// Log2Size returns log2 of the number of elements in the largest result of a
// step, within one slice. Operands do not count.
func (t *Tree) Log2Size() float64 { return t.orEmpty().size }

// Log2Peak returns log2 of the most elements that results of steps hold at
// once, within one slice, if the steps run in order. A result is held from the
// start of the step that makes it to the end of the step that takes it.
func (t *Tree) Log2Peak() float64 { return t.orEmpty().peak }

// Seconds returns the predicted run time of all slices, in which steps that are
// the same in every slice run once. It is +Inf past the range of a float64.
// It comes from the network's [Rates], on their own number of threads.
func (t *Tree) Seconds() float64 { return math.Exp2(t.orEmpty().time) }

// Sliced returns the sliced labels in ascending order.
func (t *Tree) Sliced() []int {
	var labels []int
	for _, l := range t.orEmpty().sliced {
		labels = append(labels, int(l))
	}
	return labels
}

// Log2Slices returns log2 of the number of slices, which is the product of the
// sizes of the sliced labels.
func (t *Tree) Log2Slices() float64 { return t.orEmpty().slices }

// WithSlices returns a tree with the same path, in which exactly the given
// labels are sliced. Each must be on some operand, and not have size 0. A
// repeated label counts once.
func (t *Tree) WithSlices(labels []int) (*Tree, error) {
	if !t.made() {
		return nil, errNoTree
	}
	sliced := make([]int32, len(labels))
	for i, l := range labels {
		if l < 0 || l >= len(t.whole.labels) || t.whole.labels[l].degree == 0 {
			return nil, fmt.Errorf("pathopt: sliced label %d is on no operand", l)
		}
		if t.whole.labels[l].empty {
			return nil, fmt.Errorf("pathopt: sliced label %d has size 0", l)
		}
		sliced[i] = int32(l)
	}
	return newTree(t.whole, t.merges, sliced...), nil
}

// Steps returns the steps in the order of execution; the last gives the output.
// Each call builds them anew, in time proportional to their total rank.
func (t *Tree) Steps() []Step {
	if !t.made() {
		return nil
	}
	n := len(t.net.terms)
	labels := t.labels()
	total := 0
	for _, ls := range labels[n:] {
		total += 2 + len(ls)
	}
	buf := make([]int, total)
	widen := func(src []int32) []int {
		dst := buf[:len(src):len(src)]
		buf = buf[len(src):]
		for i, v := range src {
			dst[i] = int(v)
		}
		return dst
	}
	steps := make([]Step, len(t.merges))
	for i := range steps {
		steps[i] = Step{
			Inputs:    widen(inputs(&t.merges[i])),
			Labels:    widen(labels[n+i]),
			Log2Flops: t.costs[i].flops.log2(),
			Log2Size:  t.costs[i].size.log2(),
			Seconds:   math.Exp2(t.costs[i].time),
			PerSlice:  t.costs[i].perSlice,
		}
	}
	return steps
}

// labels returns the labels of every tensor, by id.
func (t *Tree) labels() [][]int32 {
	labels := slices.Grow(slices.Clip(t.net.terms), len(t.merges))
	var union []int32
	for _, m := range t.merges {
		id := int32(len(labels))
		union = union[:0]
		for _, in := range inputs(&m) {
			for _, l := range labels[in] {
				if t.summedAt[l] != id {
					union = append(union, l)
				}
			}
		}
		slices.Sort(union)
		labels = append(labels, slices.Clone(slices.Compact(union)))
	}
	return labels
}
