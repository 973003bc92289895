package simplify

import (
	"context"
	"slices"
)

// A label joins the tensors that hold it. Once it is replaced, it has a parent.
type label[T number] struct {
	size    int
	open    bool
	summed  bool
	holders []*node[T]

	parent *label[T]
	via    []int // this label's value for each of the parent's
}

// resolve returns the label that now stands for l, and l's value for each of that one's.
func (l *label[T]) resolve() (*label[T], []int) {
	if l.parent == nil {
		return l, upTo(l.size)
	}
	if l.parent.parent != nil {
		root, values := l.parent.resolve()
		via := make([]int, len(values))
		for i, v := range values {
			via[i] = l.via[v]
		}
		l.parent, l.via = root, via
	}
	return l.parent, l.via
}

func upTo(n int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = i
	}
	return values
}

// A node is a column-major tensor with distinct labels, none of size 1. A rule replaces it
// and never changes its labels.
type node[T number] struct {
	labels []*label[T]
	slots  []int // its place among the holders of each label
	data   []T
	lo, hi int // see [ring.span]
	gone   bool
}

// stride returns that of l in t, which is 0 if t lacks it.
func (t *node[T]) stride(l *label[T]) int {
	if axis := slices.Index(t.labels, l); axis >= 0 {
		return volume(t.labels[:axis])
	}
	return 0
}

func volume[T number](labels []*label[T]) int {
	n := 1
	for _, l := range labels {
		n *= l.size
	}
	return n
}

// offsets lists, in column-major order over the labels, the sum of what each adds at its value.
func offsets[T number](labels []*label[T], at func(l *label[T], value int) int) []int {
	all := make([]int, 1, volume(labels))
	for _, l := range labels {
		n := len(all)
		all = all[:n*l.size]
		for value := l.size - 1; value >= 0; value-- {
			step := at(l, value)
			for i, offset := range all[:n] {
				all[value*n+i] = offset + step
			}
		}
	}
	return all
}

// offsets lists where in t each combination of values of the labels is.
func (t *node[T]) offsets(labels []*label[T]) []int {
	return offsets(labels, func(l *label[T], value int) int { return value * t.stride(l) })
}

// A net is a network while it is simplified. Its value is that of its nodes times 2^exponent.
type net[T number] struct {
	ring[T]
	keep     bool
	original map[int]*label[T]
	nodes    []*node[T] // in the order in which they were made
	scalar   *node[T]   // the one that gathers the others
	exponent int
	vanishes bool // whether some tensor is all zeros
	lowRank  bool // whether splits may make a label
}

func (n *net[T]) insert(labels []*label[T], data []T) *node[T] {
	t := &node[T]{labels: labels, slots: make([]int, len(labels)), data: data}
	for axis, l := range labels {
		t.slots[axis], l.holders = len(l.holders), append(l.holders, t)
	}
	if n.abs != nil {
		t.lo, t.hi = n.span(data)
	}
	if far := n.room / 8; n.ldexp != nil && (t.hi > far || t.hi < -far) && t.hi-t.lo < n.room {
		for i, x := range data {
			data[i] = n.ldexp(x, -t.hi)
		}
		n.exponent, t.lo, t.hi = n.exponent+t.hi, t.lo-t.hi, 0
	}
	n.nodes = append(n.nodes, t)
	return t
}

func (n *net[T]) remove(t *node[T]) {
	for axis, l := range t.labels {
		last := l.holders[len(l.holders)-1]
		l.holders[t.slots[axis]], last.slots[slices.Index(last.labels, l)] = last, t.slots[axis]
		l.holders = l.holders[:len(l.holders)-1]
	}
	t.gone, t.data = true, nil
}

// reduce applies the rules to every node, and to those that they make. Zeros are followed up
// first, since a contraction can hide them.
func (n *net[T]) reduce(ctx context.Context) error {
	for inspected, absorbed := 0, 0; absorbed < len(n.nodes) && !n.vanishes; {
		if err := ctx.Err(); err != nil {
			return err
		}
		if inspected < len(n.nodes) {
			if t := n.nodes[inspected]; !t.gone {
				_ = n.narrow(t) || n.tie(t)
			}
			inspected++
		} else {
			if t := n.nodes[absorbed]; !t.gone {
				_ = n.absorb(t) || n.split(t)
			}
			absorbed++
		}
	}
	n.nodes = slices.DeleteFunc(n.nodes, func(t *node[T]) bool { return t.gone })
	return nil
}
