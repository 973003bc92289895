package engine

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/tensor"
)

// Pass is a set of optimizations. None changes a result by more than rounding.
type Pass uint

// The passes.
const (
	// DeadCode removes what the other passes leave unused, and does not compute a
	// value of which only the shape is needed.
	DeadCode Pass = 1 << iota
	// CommonSubexpressions computes an op only once on the same inputs.
	CommonSubexpressions
	// Folding makes transpositions and conjugations part of the dot_general next to them.
	Folding
	// Fusion makes one pass over memory of a chain of elementwise ops and a final
	// reduction. It is done when binding, as it depends on what broadcasts.
	Fusion

	// AllPasses is every pass.
	AllPasses = ^Pass(0)
)

// CompileOptions configure compilation. The zero value gives the defaults.
type CompileOptions struct {
	// Specs fixes the dtypes and shapes of some placeholders. They are checked
	// as bindings are, and then every size that follows from them is.
	Specs []Spec
	// Without turns passes off.
	Without Pass

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Spec gives the dtype and shape that a placeholder will be bound to.
type Spec struct {
	Input *graph.Value
	tensor.Spec
}

// Compile returns the program that computes outputs, with the default options.
func Compile(outputs ...*graph.Value) (*Program, error) { return CompileOptions{}.Compile(outputs...) }

// Compile returns the program that computes outputs. If one has failed, that is the error.
func (o CompileOptions) Compile(outputs ...*graph.Value) (*Program, error) {
	if len(outputs) == 0 {
		return nil, errors.New("engine: a program needs an output")
	}
	for _, v := range outputs {
		if err := v.Err(); err != nil {
			return nil, err
		}
	}
	p := collect(outputs)
	p.without = o.Without & (DeadCode | CommonSubexpressions | Folding | Fusion)
	if len(o.Specs) > 0 {
		if err := p.specialize(o.Specs); err != nil {
			return nil, err
		}
	}
	p.optimize()
	return p, nil
}

// optimize runs the passes, and readies the program to be bound.
func (p *Program) optimize() {
	if p.uses(CommonSubexpressions) {
		p.shareCommonSubexpressions()
	}
	if p.uses(Folding) {
		p.fold()
	}
	if p.uses(DeadCode) {
		p.removeDeadCode()
	}
	p.renumber()
	p.cutIntoStages()
	p.hash()
}

func (p *Program) uses(pass Pass) bool { return p.without&pass == 0 }

// collect lists the nodes that outputs depend on. They keep the order in which
// they were traced, which is the order in which their author expects memory to be used.
func collect(outputs []*graph.Value) *Program {
	type visit struct {
		node   *graph.Node
		inputs []*graph.Value
		leaf   bool
	}
	var visits []visit
	seen := map[*graph.Node]bool{}
	reach := func(values []*graph.Value) {
		for _, v := range values {
			if n := v.Node(); !seen[n] {
				at := visit{n, n.Inputs(), n.Op() == nil}
				// What has been computed is not computed again, though it has a history.
				if _, err := v.Tensor(); err == nil && len(at.inputs) > 0 {
					at.inputs, at.leaf = nil, true
				}
				seen[n], visits = true, append(visits, at)
			}
		}
	}
	reach(outputs)
	for i := 0; i < len(visits); i++ {
		reach(visits[i].inputs)
	}
	slices.SortFunc(visits, func(a, b visit) int {
		if a.leaf && !b.leaf {
			return -1
		} else if b.leaf && !a.leaf {
			return 1
		}
		return cmp.Compare(a.node.ID(), b.node.ID())
	})

	p := &Program{slots: make(map[*graph.Value]int, len(visits)), owned: len(outputs)}
	for _, at := range visits {
		results := at.node.Outputs()
		if _, ok := at.node.Op().(lower.Identity); ok && !at.leaf {
			p.slots[results[0]] = p.slots[at.inputs[0]]
			continue
		}
		for _, v := range results {
			if p.slots[v], p.metas = len(p.metas), append(p.metas, v.Meta()); at.leaf {
				data, _ := v.Tensor() // a placeholder has none
				p.inputs = append(p.inputs, input{v, data})
			}
		}
		if !at.leaf {
			p.code = append(p.code, instruction{op: at.node.Op(), in: p.slotsOf(at.inputs), out: p.slotsOf(results), node: at.node})
		}
	}
	p.outputs = p.slotsOf(outputs)
	return p
}

func (p *Program) slotsOf(values []*graph.Value) []int {
	slots := make([]int, len(values))
	for i, v := range values {
		slots[i] = p.slots[v]
	}
	return slots
}

func (p *Program) specialize(specs []Spec) error {
	seen := map[*graph.Value]bool{}
	for i, s := range specs {
		slot, err := p.admit(i, s.Input, s.DType, s.Shape)
		if err == nil && seen[s.Input] {
			err = &DuplicateBindingError{s.Input}
		}
		if err == nil {
			_, err = graph.MetaOf(s.Spec).Concrete()
		}
		if err != nil {
			return err
		}
		if seen[s.Input] = true; slot >= 0 {
			p.metas[slot] = graph.MetaOf(s.Spec)
		}
	}
	return p.infer(p.metas)
}

// infer fills in the Meta of each slot from those of the inputs.
func (p *Program) infer(metas []graph.Meta) error {
	for i := range p.code {
		in := &p.code[i]
		out, err := in.infer(func(slot int) graph.Meta { return metas[slot] })
		if err != nil {
			return err
		}
		for k, slot := range in.out {
			metas[slot] = out[k]
		}
	}
	return nil
}

func (in *instruction) inputMetas(meta func(slot int) graph.Meta) []graph.Meta {
	metas := make([]graph.Meta, len(in.in))
	for k, slot := range in.in {
		metas[k] = meta(slot)
	}
	return metas
}

func (in *instruction) infer(meta func(slot int) graph.Meta) ([]graph.Meta, error) {
	metas := in.inputMetas(meta)
	out, err := in.op.Infer(metas)
	if err == nil && len(out) != len(in.out) {
		err = fmt.Errorf("its Infer gave %d outputs, but %d while tracing", len(out), len(in.out))
	}
	if err != nil {
		return nil, backstage.Blame(in.node, metas, err)
	}
	return out, nil
}

// appendKey appends what identifies the instruction's results.
func (in *instruction) appendKey(key []byte) []byte {
	name := graph.Describe(in.op)
	key = append(lower.AppendInts(key, len(name), len(in.in), len(in.out)), name...)
	return lower.AppendInts(key, in.in...)
}

// renumber closes the gaps that the passes leave among the slots.
func (p *Program) renumber() {
	renamed := slices.Repeat([]int{-1}, len(p.metas))
	metas := p.metas[:len(p.inputs):len(p.inputs)]
	for i := range p.inputs {
		renamed[i] = i
	}
	for _, in := range p.code {
		for k, slot := range in.out {
			renamed[slot], in.out[k], metas = len(metas), len(metas), append(metas, p.metas[slot])
		}
	}
	p.metas = metas
	p.rename(renamed)
}

// rename changes every reference to a slot.
func (p *Program) rename(renamed []int) {
	apply := func(slots []int) {
		for k, slot := range slots {
			slots[k] = renamed[slot]
		}
	}
	for _, in := range p.code {
		apply(in.in)
	}
	apply(p.outputs)
	for v, slot := range p.slots {
		if renamed[slot] != slot {
			p.slots[v] = renamed[slot]
		}
	}
}

func (p *Program) hash() {
	h := sha256.New()
	key := lower.AppendInts([]byte("tfx program 1"), int(p.without), p.owned, p.depth, len(p.inputs), len(p.code), len(p.outputs))
	for i := range p.inputs {
		key = fmt.Appendf(key, "%q", backstage.MetaText(p.metas[i], p.name))
	}
	for i := range p.code {
		h.Write(key)
		key = p.code[i].appendKey(key[:0])
	}
	h.Write(lower.AppendInts(key, p.outputs...))
	h.Sum(p.fingerprint[:0])
}
