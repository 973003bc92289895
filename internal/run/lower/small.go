package lower

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// small is a result whose elements, of type [n]uint64, are allocated with its header. A contraction
// so small takes less time than the allocator does.
type small[Data any] struct {
	array strided.Array
	// The kernel's arguments would escape from the stack, so they are here while it runs.
	operands [2]unsafe.Pointer
	data     Data
}

func newSmall[Data any]() (*strided.Array, *[2]unsafe.Pointer, unsafe.Pointer) {
	s := new(small[Data])
	return &s.array, &s.operands, unsafe.Pointer(&s.data)
}

const (
	// maxInline is the bytes of the most elements that are kept so, which with the header fill 512.
	maxInline = 54 * 8
	// maxSmall bounds the bytes of a result and a workspace that need not be held in advance.
	maxSmall = 64 << 10
)

// isSmall reports whether the code is one kernel that turns one or two inputs into a small result.
func (c *Code) isSmall() bool {
	if c.memory != nil || len(c.instructions) != 1 || len(c.results) != 1 || len(c.outputs) != 1 || c.operands > 2 {
		return false
	}
	places, result := c.instructions[0].places, place{base: c.results[0].base}
	return c.resultBytes+float64(c.workspace) <= maxSmall && !c.results[0].dtype.IsUserDefined() && places[0] == result && c.outputs[0].place == result &&
		!slices.ContainsFunc(places[1:], func(p place) bool { return p.base >= c.arenaBase })
}

// runSmall is Run for such code.
func (c *Code) runSmall(ctx context.Context, inputs []*tensor.Tensor) (*tensor.Tensor, error) {
	if err := hostmem.Check(c.resultBytes + float64(c.workspace)); err != nil {
		return nil, err
	}
	for i, t := range inputs {
		if err := (*strided.Array)(t).On(nil); err != nil {
			return nil, fmt.Errorf("input %d: %w", i, err)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var (
		array    *strided.Array
		operands *[2]unsafe.Pointer
		data     unsafe.Pointer
	)
	switch {
	case c.resultBytes <= 6*8:
		array, operands, data = newSmall[[6]uint64]()
	case c.resultBytes <= 22*8:
		array, operands, data = newSmall[[22]uint64]()
	case c.resultBytes <= maxInline:
		array, operands, data = newSmall[[maxInline / 8]uint64]()
	default:
		array, operands, _ = newSmall[[0]uint64]()
		data = c.results[0].allocate()
	}
	in, out := &c.instructions[0], &c.outputs[0]
	for k, p := range in.places[1:] {
		operands[k] = unsafe.Add((*strided.Array)(inputs[p.base]).Data(), p.offset)
	}
	if err := in.kernel.Run(ctx, data, operands[:len(in.places)-1]); err != nil {
		return nil, in.failure(ctx, err)
	}
	*operands, *array = [2]unsafe.Pointer{}, *strided.New(data, uint32(out.DType), out.Shape, out.Strides)
	return (*tensor.Tensor)(array), nil
}
