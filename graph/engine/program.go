package engine

import (
	"encoding/hex"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/tensor"
)

// Program is a compiled graph. It is immutable, and independent of any back end.
//
// Its values are numbered as slots: first the inputs, then the outputs of each
// instruction in turn.
type Program struct {
	inputs  []input
	code    []instruction
	outputs []int
	metas   []graph.Meta         // by slot
	slots   map[*graph.Value]int // negative for a value that a pass removed
	stages  []stage
	without Pass
	owned   int // how many of the first outputs need memory of their own
	depth   int // how many retracings it comes from

	fingerprint [32]byte
}

type input struct {
	leaf *graph.Value
	data *tensor.Tensor // nil for a placeholder
}

type instruction struct {
	op      graph.Op
	in, out []int
	node    *graph.Node // where a failure is reported
	// measured says that only the shapes of its outputs are needed.
	measured bool
}

// InputSpec describes an input of a program.
type InputSpec struct {
	Key  graph.Key
	Meta graph.Meta
	// HasData says that the input is a leaf with its own data, and takes no binding.
	HasData bool

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

func (p *Program) orEmpty() *Program {
	if p == nil {
		return new(Program)
	}
	return p
}

// NumInputs returns the number of leaves that the program reads, with data or without.
func (p *Program) NumInputs() int { return len(p.orEmpty().inputs) }

// NumOutputs returns the number of tensors that the program gives.
func (p *Program) NumOutputs() int { return len(p.orEmpty().outputs) }

// Inputs describes the inputs, in the order in which their leaves were made.
func (p *Program) Inputs() []InputSpec {
	specs := make([]InputSpec, p.NumInputs())
	for i := range specs {
		specs[i] = InputSpec{Key: graph.Key(p.inputs[i].leaf.Node().ID()), Meta: p.View().Meta(i), HasData: p.inputs[i].data != nil}
	}
	return specs
}

// Fingerprint returns a SHA-256 hash of the program's structure, in hexadecimal. It
// covers the operations, the inputs' dtypes and fixed sizes, and the identities of
// user-defined scalars, but no input's data. It is the same in every process that
// traces the same operations in the same order with the same version of tfx.
func (p *Program) Fingerprint() string { return hex.EncodeToString(p.orEmpty().fingerprint[:]) }

// String lists the inputs, the instructions and the outputs.
func (p *Program) String() string {
	p = p.orEmpty()
	var text strings.Builder
	for i, in := range p.inputs {
		kind := "input"
		if in.data != nil {
			kind = "data"
		}
		fmt.Fprintf(&text, "%%%d: %s = %s\n", i, backstage.MetaText(p.metas[i], p.name), kind)
	}
	for i := range p.code {
		text.WriteString(p.line(&p.code[i], func(slot int) graph.Meta { return p.metas[slot] }) + "\n")
	}
	return text.String() + "return " + slotList(p.outputs)
}

func (p *Program) line(in *instruction, meta func(slot int) graph.Meta) string {
	var outputs []string
	for _, slot := range in.out {
		outputs = append(outputs, fmt.Sprintf("%%%d: %s", slot, backstage.MetaText(meta(slot), p.name)))
	}
	return fmt.Sprintf("%s = %s(%s)", strings.Join(outputs, ", "), graph.Describe(in.op), slotList(in.in))
}

func (p *Program) name(v *graph.Value) string {
	if slot, ok := p.View().Slot(v); ok {
		return fmt.Sprintf("%%%d", slot)
	}
	return "size"
}

func slotList(slots []int) string {
	names := make([]string, len(slots))
	for i, slot := range slots {
		names[i] = fmt.Sprintf("%%%d", slot)
	}
	return strings.Join(names, ", ")
}

// View is a read-only view of a program, for lowering it to another system.
type View struct{ p *Program }

// Instruction applies an op to the values in some slots, and fills others.
type Instruction struct {
	Op              graph.Op
	Inputs, Outputs []int
	// Node is where the op was traced, for reporting a failure. A pass may have changed the op since.
	Node *graph.Node

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// View returns the lowering view.
func (p *Program) View() View { return View{p} }

// NumSlots returns the number of slots.
func (v View) NumSlots() int { return len(v.p.orEmpty().metas) }

// InputSlots returns the slot of each input, in the order of [Program.Inputs].
func (v View) InputSlots() []int { return ints.Range(v.p.NumInputs()) }

// OutputSlots returns the slot of each output.
func (v View) OutputSlots() []int { return slices.Clone(v.p.orEmpty().outputs) }

// Instructions yields the instructions in the order of execution.
func (v View) Instructions() iter.Seq[Instruction] {
	return func(yield func(Instruction) bool) {
		for _, in := range v.p.orEmpty().code {
			if !yield(Instruction{Op: in.op, Inputs: slices.Clone(in.in), Outputs: slices.Clone(in.out), Node: in.node}) {
				return
			}
		}
	}
}

// Slot returns the slot that holds a traced value, or false if the value is not in
// the program or a pass has removed it.
func (v View) Slot(value *graph.Value) (slot int, ok bool) {
	slot, ok = v.p.orEmpty().slots[value]
	return max(slot, 0), ok && slot >= 0
}

// Meta returns what is known of the value in a slot, or the zero Meta if there is
// no such slot.
func (v View) Meta(slot int) graph.Meta {
	if slot < 0 || slot >= v.NumSlots() {
		return graph.Meta{}
	}
	m := v.p.metas[slot]
	return graph.Meta{DType: m.DType, Extents: slices.Clone(m.Extents)}
}
