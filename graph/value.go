package graph

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"weak"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/hook"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Value is a tensor in a computation: one that has been computed (eager), one that
// a program will compute (traced), or a failure. A nil or zero Value is a failure.
type Value struct {
	node  *Node
	index int // among the node's outputs

	meta       Meta            // of a traced value
	data       *tensor.Tensor  // of an eager value or a leaf with data
	backend    device.Backend  // of an eager value, or nil for the default
	ctx        context.Context // of an eager value, or nil if nothing cancels its operations
	traced     bool
	weak       bool        // whether it takes its precision from what it is combined with
	quiet      bool        // whether it follows from a seed, and so its node does without a site
	superseded atomic.Bool // whether a transform has gone on from a copy of it
	err        error

	late uint64    // the ID of the oldest parameter that it follows from, or 0
	jit  *hook.Jit // the trace of a jitted function from whose arguments it follows

	// recorders are those that an eager value has a history for, or that a traced one
	// would have if it were eager. The slice is shared.
	recorders []hook.Recorder

	borrowed uint64                              // the ID of the value from Eager whose memory it has, or 0
	kept     atomic.Pointer[weak.Pointer[Value]] // the latest copy of that memory
}

func dataOf(v *Value) *tensor.Tensor { return v.data }

func superseded(v *Value) *atomic.Bool { return &v.superseded }

func isWeak(v *Value) bool { return v.weak }

// Node is the application of an Op, or a leaf of a graph. An eager value is a
// leaf, and keeps nothing of how it was computed, unless it is being differentiated.
// The nil Node of a failed Value acts as a leaf with no outputs.
type Node struct {
	id      uint64
	op      Op
	inputs  []*Value
	outputs []*Value
	site    site
}

var lastID atomic.Uint64

// now returns a number between the IDs of the nodes made before and after.
func now() uint64 { return lastID.Add(1) }

// newNode returns the outputs of a new node, for the caller to fill in. It copies inputs.
func newNode(op Op, inputs []*Value, where site, count int) []*Value {
	if count == 1 {
		// Most nodes have one output, and take one allocation.
		all := &struct {
			value Value
			node  Node
			edges [3]*Value
		}{node: Node{id: lastID.Add(1), op: op, site: where}}
		all.edges[0], all.value.node, all.node.outputs = &all.value, &all.node, all.edges[:1:1]
		if len(inputs) > 0 {
			all.node.inputs = append(all.edges[1:1], inputs...)
		}
		return all.node.outputs
	}
	n := &Node{id: lastID.Add(1), op: op, inputs: slices.Clone(inputs), outputs: make([]*Value, count), site: where}
	for i := range n.outputs {
		n.outputs[i] = &Value{node: n, index: i}
	}
	return n.outputs
}

func (n *Node) orZero() *Node {
	if n == nil {
		return new(Node)
	}
	return n
}

// ID returns a number that is unique in the process, and greater than those of
// the nodes made before.
func (n *Node) ID() uint64 { return n.orZero().id }

// Op returns the operation, or nil for a leaf.
func (n *Node) Op() Op { return n.orZero().op }

// Inputs returns the values that the operation takes.
func (n *Node) Inputs() []*Value { return slices.Clone(n.orZero().inputs) }

// Outputs returns the values that the node gives.
func (n *Node) Outputs() []*Value { return slices.Clone(n.orZero().outputs) }

// edges returns the node's own slices, which must not be changed.
func (n *Node) edges() (inputs, outputs []*Value) { return n.inputs, n.outputs }

// reapply applies the node's operation to other inputs. Any failure, now or later, is
// reported at the node's line.
func (n *Node) reapply(inputs ...*Value) ([]*Value, error) {
	outputs, failed := apply(n.op, inputs, n.site)
	if failed != nil {
		return nil, failed.err
	}
	return slices.Clone(outputs), nil
}

// recall is reapply for an eager node, on inputs that equal its own. It computes nothing.
func (n *Node) recall(inputs ...*Value) ([]*Value, error) {
	if failed := firstFailure(n.op.Name(), inputs); failed != nil {
		return nil, failed.err
	}
	outputs, err := computed(n.op, inputs, nil, lists.Map(n.outputs, dataOf), n.site)
	return slices.Clone(outputs), err
}

// Position returns the line, outside tfx, that made a traced or recorded node. One
// that a transform made has the line of a node that it follows from.
func (n *Node) Position() (file string, line int) {
	file, line, _ = n.orZero().origin().position()
	return file, line
}

func (n *Node) origin() site {
	for {
		if _, _, ok := n.site.position(); ok || len(n.inputs) == 0 {
			return n.site
		}
		n = slices.MaxFunc(n.inputs, func(v, w *Value) int { return cmp.Compare(v.node.id, w.node.id) }).node
	}
}

// blame returns the error for a failure of the node's operation on the given inputs.
func (n *Node) blame(in []Meta, cause error) *Error {
	name := "input"
	if n.op != nil {
		name = n.op.Name()
	}
	return n.origin().error(name, in, cause)
}

var errNil = errorf(tensor.ErrNil, "the Value is nil or zero")

// Err returns the first failure among the operations that led to v, or nil.
func (v *Value) Err() error {
	if v == nil || v.node == nil && v.err == nil {
		return errNil
	}
	return v.err
}

// Node returns the node that gives v, or nil if v has failed.
func (v *Value) Node() *Node {
	if v == nil {
		return nil
	}
	return v.node
}

// IsTraced reports whether operations on v are recorded in place of being computed.
func (v *Value) IsTraced() bool { return v != nil && v.traced }

func (v *Value) isEager() bool { return v != nil && v.data != nil && !v.traced }

// Key identifies an input of a program.
type Key uint64

// Key returns the key of a leaf, or false for a value that an operation gives.
func (v *Value) Key() (Key, bool) {
	if v.Err() != nil || v.node.op != nil {
		return 0, false
	}
	return Key(v.node.id), true
}

// Meta returns the dtype and what is known of the shape. A failed value has no
// valid dtype and rank 0.
func (v *Value) Meta() Meta {
	if v.IsTraced() {
		return v.meta.clone()
	}
	return v.sharedMeta()
}

// sharedMeta is Meta, but the result must not be changed.
func (v *Value) sharedMeta() Meta {
	switch {
	case v.Err() != nil:
		return Meta{}
	case v.traced:
		return v.meta
	}
	return metaOf(v.data)
}

// DType returns the element type.
func (v *Value) DType() tensor.DType {
	if v.IsTraced() {
		return v.meta.DType
	} else if v == nil {
		return 0
	}
	return v.data.DType()
}

// Rank returns the number of axes.
func (v *Value) Rank() int {
	if v == nil || v.traced {
		return v.sharedMeta().Rank()
	}
	return v.data.Rank()
}

// Shape returns the size of each axis, or false if the shape is not concrete.
func (v *Value) Shape() ([]int, bool) {
	if v.isEager() {
		return append([]int{}, sharedSpec(v.data).Shape...), true
	}
	shape, ok := every(v.sharedMeta().Extents, Extent.Int)
	return shape, ok && v.Err() == nil
}

// Dim returns the size that an axis will have when v is computed, even if that
// depends on data.
func (v *Value) Dim(axis int) Dim {
	if v.isEager() && 0 <= axis && axis < v.data.Rank() {
		return Size(v.data.Dim(axis))
	}
	m := v.sharedMeta()
	if err := v.Err(); err != nil {
		return badDim(err)
	} else if err := m.checkAxes(axis); err != nil {
		return badDim(err)
	}
	if d, ok := m.Extents[axis].Exact(); ok {
		return d
	}
	return (&atom{value: v, axis: axis}).dim()
}

// Dims returns the Dim of each axis.
func (v *Value) Dims() []Dim {
	dims := make([]Dim, v.Rank())
	for axis := range dims {
		dims[axis] = v.Dim(axis)
	}
	return dims
}

// Tensor returns a read-only view of the data of an eager value or of a leaf that
// has data. For any other traced value, the error matches [ErrNoData].
func (v *Value) Tensor() (*tensor.Tensor, error) {
	if err := v.Err(); err != nil {
		return nil, err
	}
	if v.data == nil {
		return nil, ErrNoData
	}
	return readOnly(v.data), nil
}

func readOnly(t *tensor.Tensor) *tensor.Tensor {
	return (*tensor.Tensor)((*strided.Array)(t).With(uint32(t.DType()), true))
}
