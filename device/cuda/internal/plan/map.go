package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/internal/vet"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/tensor"
)

// Map plans device.Backend's Map.
func (p Planner) Map(m device.Map) (*Plan, error) {
	if err := m.Validate(); err != nil {
		return nil, err
	}
	e := expression{terms: m.Terms, result: m.DType(len(m.Operands) + len(m.Terms) - 1)}
	for _, operand := range m.Operands {
		e.operands = append(e.operands, operand.DType)
	}
	var kept, summed nest
	var written dotgeneral.Problem
	for i, size := range m.Shape {
		x := axis{size, []int{0}}
		for _, operand := range m.Operands {
			x.step = append(x.step, operand.Strides[i])
		}
		if slices.Contains(m.Reduced, i) {
			summed = append(summed, x)
			continue
		}
		x.step[0] = m.Strides[i]
		kept, written.Kept = append(kept, x), append(written.Kept, dotgeneral.Axis{Size: size, C: x.step[0]})
	}
	if err := check(written, e.result); err != nil {
		return nil, err
	}
	for i, dtype := range e.operands {
		differs := func(x axis) bool { return x.size > 1 && x.step[0] != x.step[1+i] }
		e.inPlace = e.inPlace || dtype == e.result && !slices.ContainsFunc(kept, differs)
	}
	b := &builder{Planner: p}
	if b.MayFail = e.mayFail() && !slices.Contains(m.Shape, 0); b.MayFail {
		b.reserve(1, tensor.Bool)
	}
	b.evaluate(e, m.Reduce, kept, summed, places(len(m.Operands)))
	return b.finish()
}

// Sum plans device.Backend's Sum.
func (p Planner) Sum(kept, summed []dotgeneral.Axis, dst, src tensor.DType) (*Plan, error) {
	if err := check(dotgeneral.Problem{Kept: kept, Summed: summed}, dst, src); err != nil {
		return nil, err
	}
	b := &builder{Planner: p}
	b.evaluate(productOf(dst, []tensor.DType{src}), device.Add, nestOf(kept, 1), nestOf(summed, 1), places(1))
	return b.finish()
}

func check(p dotgeneral.Problem, dst tensor.DType, operands ...tensor.DType) error {
	if dst.IsUserDefined() {
		return fmt.Errorf("%w: %v is user-defined, and so runs only on the CPU (%w)", tensor.ErrDType, dst, errors.ErrUnsupported)
	}
	return vet.Contraction(p, dst, operands...)
}

// evaluate adds the steps that store e, combined by f over the summed loops.
func (b *builder) evaluate(e expression, f device.Func, kept, summed nest, tensors []Place) {
	switch {
	case kept.count() == 0:
	case summed.count() == 0:
		written := make(nest, len(kept))
		for i, x := range kept {
			written[i] = axis{x.size, x.step[:1]}
		}
		b.elementwise(expression{result: e.result}, written, tensors[:1])
	case summed.count() == 1:
		b.elementwise(e, kept, tensors)
	default:
		b.reduce(b.newReduction(e, kept, summed), f, tensors)
	}
}

func (b *builder) elementwise(e expression, loops nest, tensors []Place) {
	loops = loops.ordered(0)
	source := Source{Kind: "elementwise", wide: needsWide(loops), each: e.each(), definitions: e.definitions()}
	l := launch{Source: source, blocks: ints.CeilDiv(loops.count(), source.each*Threads), nests: [4]nest{loops}}
	if b.wantsTiles(e, loops) {
		// Where tiles overlap, an update in place would be made twice.
		if tiled, overlaps := b.transposition(e, source, loops); !overlaps || !e.inPlace && !b.arithmetic(tensors[0]).addsToC {
			l = tiled
		}
	}
	b.launch(l, tensors)
}
