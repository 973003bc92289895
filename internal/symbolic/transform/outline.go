package transform

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/tensor"
)

// outline is a part of a graph that is to become a [Function]. Jit makes one on every
// call, so it is much cheaper than the function.
type outline struct {
	nodes                     []*graph.Node // oldest first
	params, captured, outputs []value
	// wires has the inputs of each node in turn, and then the outputs. A value is numbered
	// by its place among the params and the nodes' outputs, or by the complement of its
	// place in captured.
	wires []int
}

// newOutline returns the outline of some nodes, or if onlyDependent is set of those that
// follow from params. It captures all else that they read, literals included.
func newOutline(nodes []*graph.Node, params, outputs []value, onlyDependent bool) outline {
	o := outline{nodes: nodes[:0], params: params, outputs: outputs, wires: make([]int, 0, 2*len(nodes)+len(outputs))}
	numbers, defined := make(map[value]int, len(params)+3*len(nodes)/2), 0
	define := func(values []value) {
		for _, v := range values {
			numbers[v], defined = defined, defined+1
		}
	}
	use := func(values []value) {
		for _, v := range values {
			number, known := numbers[v]
			if !known {
				number, o.captured = ^len(o.captured), append(o.captured, v)
				numbers[v] = number
			}
			o.wires = append(o.wires, number)
		}
	}
	isDefined := func(v value) bool { number, known := numbers[v]; return known && number >= 0 }
	define(params)
	for _, n := range nodes {
		if in, out := backstage.Edges(n); !onlyDependent || slices.ContainsFunc(in, isDefined) {
			use(in)
			define(out)
			o.nodes = append(o.nodes, n)
		}
	}
	use(outputs)
	return o
}

// dependents returns the outline of the part of the graph of outputs that follows from params.
func dependents(params, outputs []value) outline {
	var nodes []*graph.Node
	if len(params) > 0 {
		nodes = nodesAfter(slices.MinFunc(params, func(v, w value) int { return byAge(v.Node(), w.Node()) }).Node().ID(), outputs)
	}
	return newOutline(nodes, params, outputs, true)
}

// nodesAfter returns, oldest first, the nodes with inputs that lead to outputs and are newer
// than the given ID.
func nodesAfter(id uint64, outputs []value) (nodes []*graph.Node) {
	seen := map[*graph.Node]struct{}{}
	reach := func(values []value) {
		for _, v := range values {
			n := v.Node()
			if in, _ := backstage.Edges(n); len(in) > 0 && n.ID() > id {
				if seen[n] = struct{}{}; len(seen) > len(nodes) {
					nodes = append(nodes, n)
				}
			}
		}
	}
	reach(outputs)
	for i := 0; i < len(nodes); i++ {
		in, _ := backstage.Edges(nodes[i])
		reach(in)
	}
	slices.Reverse(nodes) // which nearly sorts them
	slices.SortFunc(nodes, byAge)
	return nodes
}

func byAge(a, b *graph.Node) int { return cmp.Compare(a.ID(), b.ID()) }

func (o outline) steps() []*step { return lists.Map(o.nodes, newStep) }

// appendKey appends what identifies the function: every op with its attributes, how they are
// wired, and the dtypes and fixed sizes of the params and of what is captured.
func (o outline) appendKey(key []byte) []byte {
	key = lower.AppendInts(key, len(o.params), len(o.captured), len(o.nodes), len(o.wires))
	key = lower.AppendInts(key, o.wires...)
	for _, values := range [][]value{o.params, o.captured} {
		for _, v := range values {
			key = appendMeta(key, backstage.SharedMeta(v))
		}
	}
	for _, n := range o.nodes {
		in, out := backstage.Edges(n)
		key = appendOp(lower.AppendInts(key, len(in), len(out)), n.Op())
	}
	return key
}

func appendMeta(key []byte, m graph.Meta) []byte {
	key = lower.AppendInts(key, int(m.DType), m.Rank())
	for _, x := range m.Extents {
		n, fixed := x.Int()
		if !fixed {
			n = -1
		}
		key = lower.AppendInts(key, n)
	}
	return key
}

// keyed is an op of package graph whose attributes are slow to print.
type keyed interface {
	lower.Op
	AppendKey(key []byte) []byte
}

// appendOp tells ops apart as graph.Describe does, and is faster.
func appendOp(key []byte, op graph.Op) []byte {
	key = appendText(key, op.Name())
	if op, ok := op.(keyed); ok {
		return op.AppendKey(append(key, 'k'))
	}
	attrs := op.Attrs()
	key = lower.AppendInts(append(key, 'a'), len(attrs))
	for _, attr := range attrs {
		key = appendText(key, attr.Name)
		switch x := attr.Value.(type) {
		case int:
			key = lower.AppendInts(append(key, 'i'), x)
		case []int:
			key = lower.AppendInts(lower.AppendInts(append(key, 's'), len(x)), x...)
		case bool:
			key = strconv.AppendBool(key, x)
		case *tensor.Tensor, value:
			key = appendText(append(key, 't'), graph.Describe(op))
		default:
			key = appendText(append(key, 'v'), fmt.Sprint(x))
		}
	}
	return key
}

func appendText(key []byte, text string) []byte {
	return append(lower.AppendInts(key, len(text)), text...)
}
