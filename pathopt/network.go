package pathopt

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Network describes a contraction by its labels, which are indices into Sizes.
//
// A label repeated within an input or the output counts once. Scalars, unused
// labels, labels on any number of inputs and disconnected networks are legal.
type Network struct {
	Inputs [][]int // the labels of each operand; at least one operand
	Output []int   // the labels that are not summed; each is on some input
	Sizes  []int   // the size of each label; not negative
	Rates  Rates   // from which a tree's time is predicted

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// maxCount bounds operands, labels and axes, so that their ids fit in an int32.
const maxCount = 1 << 29

// checked is a validated copy of a Network.
type checked struct {
	terms  [][]int32 // each operand's distinct labels, ascending
	labels []labelInfo
	rates  Rates
}

type labelInfo struct {
	bits   float64 // log2 of the size, or 0 if empty
	degree int32   // how many operands have the label
	empty  bool    // the size is 0
	output bool
}

// lone reports whether the label can be summed within a single operand.
func (l labelInfo) lone() bool { return l.degree == 1 && !l.output }

func check(net *Network) (*checked, error) {
	if net == nil || len(net.Inputs) == 0 {
		return nil, errors.New("pathopt: the network has no operands")
	}
	axes := 0
	for _, in := range net.Inputs {
		axes += len(in)
	}
	if max(axes, len(net.Inputs), len(net.Sizes)) > maxCount {
		return nil, fmt.Errorf("%w: over %d operands, labels or axes", ErrTooLarge, maxCount)
	}
	c := &checked{
		terms:  make([][]int32, len(net.Inputs)),
		labels: make([]labelInfo, len(net.Sizes)),
		rates:  net.Rates.orDefault(),
	}
	if !c.rates.valid() {
		return nil, fmt.Errorf("pathopt: the rates %+v are out of range", net.Rates)
	}
	for l, size := range net.Sizes {
		if size < 0 {
			return nil, fmt.Errorf("pathopt: label %d has negative size %d", l, size)
		}
		c.labels[l] = labelInfo{bits: sizeBits(size), empty: size == 0}
	}
	buf := make([]int32, axes)
	for i, in := range net.Inputs {
		term := buf[:len(in):len(in)]
		buf = buf[len(in):]
		for j, l := range in {
			if l < 0 || l >= len(net.Sizes) {
				return nil, fmt.Errorf("pathopt: operand %d has label %d, but there are %d sizes", i, l, len(net.Sizes))
			}
			term[j] = int32(l)
		}
		c.terms[i] = term
		c.settle(i)
	}
	for _, l := range net.Output {
		if l < 0 || l >= len(net.Sizes) || c.labels[l].degree == 0 {
			return nil, fmt.Errorf("pathopt: output label %d is on no operand", l)
		}
		c.labels[l].output = true
	}
	return c, nil
}

// settle sorts term i, drops its repeats, and adds it to its labels' degrees.
func (c *checked) settle(i int) {
	slices.Sort(c.terms[i])
	c.terms[i] = slices.Compact(c.terms[i])
	for _, l := range c.terms[i] {
		c.labels[l].degree++
	}
}

// without returns the network with the given labels on no operand.
func (c *checked) without(labels []int32) *checked {
	if len(labels) == 0 {
		return c
	}
	gone := make([]bool, len(c.labels))
	rest := &checked{terms: slices.Clone(c.terms), labels: slices.Clone(c.labels), rates: c.rates}
	for _, l := range labels {
		gone[l], rest.labels[l] = true, labelInfo{}
	}
	isGone := func(l int32) bool { return gone[l] }
	for i, term := range c.terms {
		if slices.ContainsFunc(term, isGone) {
			rest.terms[i] = slices.DeleteFunc(slices.Clone(term), isGone)
		}
	}
	return rest
}

// sizeBits returns log2(max(size, 1)), rounded to a grid on which sums of
// moderate size are exact, so that adding a label and removing it cancel.
func sizeBits(size int) float64 {
	const grid = 1 << 44
	if size <= 1 {
		return 0
	}
	return math.Round(math.Log2(float64(size))*grid) / grid
}
