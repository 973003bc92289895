package engine

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Binding gives a placeholder its tensor, which a run reads and does not keep. A
// placeholder that the program does not use may be bound all the same.
type Binding struct {
	Input  *graph.Value
	Tensor *tensor.Tensor
}

// Bind returns the Binding of input to t.
func Bind(input *graph.Value, t *tensor.Tensor) Binding { return Binding{input, t} }

// Tensors checks bindings as [Engine.Bind] does, and returns the tensor of each input:
// its own data, or what it is bound to. A placeholder of a fixed shape may be left
// unbound, and its tensor is then nil.
func (v View) Tensors(bindings ...Binding) ([]*tensor.Tensor, error) {
	return v.p.orEmpty().gather(bindings, true)
}

// gather returns the tensor for each input, or if only shapes matter nil for some.
func (p *Program) gather(bindings []Binding, shapesOnly bool) ([]*tensor.Tensor, error) {
	tensors := make([]*tensor.Tensor, len(p.inputs))
	var unused map[*graph.Value]bool
	for i, b := range bindings {
		var shape []int
		if b.Tensor != nil {
			shape = (*strided.Array)(b.Tensor).Shape()
		}
		switch slot, err := p.admit(i, b.Input, b.Tensor.DType(), shape); {
		case err != nil:
			return nil, err
		case slot < 0 && unused[b.Input] || slot >= 0 && tensors[slot] != nil:
			return nil, &DuplicateBindingError{b.Input}
		case slot >= 0:
			tensors[slot] = b.Tensor
		case unused == nil:
			unused = map[*graph.Value]bool{b.Input: true}
		default:
			unused[b.Input] = true
		}
	}
	for slot, in := range p.inputs {
		if in.data != nil {
			tensors[slot] = in.data
		} else if tensors[slot] == nil {
			if _, err := p.metas[slot].Concrete(); err != nil || !shapesOnly {
				return nil, &UnboundInputError{in.leaf}
			}
		}
	}
	return tensors, nil
}

// admit checks binding i of a placeholder, and returns its slot, or -1 if the
// program does not use it.
func (p *Program) admit(i int, leaf *graph.Value, dtype tensor.DType, shape []int) (slot int, err error) {
	var want graph.Meta
	if slot, err = p.placeholder(i, leaf); err != nil {
		return 0, err
	} else if slot >= 0 {
		want = p.metas[slot]
	} else {
		want = leaf.Meta()
	}
	if dtype != want.DType {
		return 0, &DTypeError{leaf, want.DType, dtype}
	}
	sized := func(x graph.Extent, size int) bool { n, fixed := x.Int(); return !fixed || n == size }
	if slices.EqualFunc(want.Extents, shape, sized) {
		return slot, nil
	}
	if spec, err := want.Concrete(); err == nil && want.Rank() > 0 {
		return 0, &ShapeError{leaf, spec.Shape, slices.Clone(shape)}
	}
	return 0, &RankError{leaf, want.Rank(), len(shape)}
}

func (p *Program) placeholder(i int, leaf *graph.Value) (slot int, err error) {
	if slot, ok := p.slots[leaf]; ok && 0 <= slot && slot < len(p.inputs) && p.inputs[slot].data == nil {
		return slot, nil
	}
	if err := leaf.Err(); err != nil {
		return 0, fmt.Errorf("engine: binding %d: %w", i, err)
	}
	_, isLeaf := leaf.Key()
	if _, err := leaf.Tensor(); !isLeaf || err == nil {
		return 0, &UnexpectedBindingError{i, leaf}
	}
	return -1, nil
}
