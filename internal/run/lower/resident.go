package lower

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// moveStatics uploads the static buffers that the code reads or returns.
func (b *Builder) moveStatics(c *Code, places []place) error {
	if slices.ContainsFunc(b.buffers, buffer.boxed) {
		return fmt.Errorf("%w: %v has no user-defined dtypes", tensor.ErrDType, c.memory)
	}
	returned := map[int]bool{}
	for _, v := range c.outputs {
		returned[v.buffer] = true
	}
	c.statics = nil
	for id, buf := range b.buffers {
		if buf.kind != static || buf.lastUse == 0 && !returned[id] {
			continue
		}
		sent, err := buf.data.Constant().Replica(c.memory, tensor.DType(buf.data.DType()).Size())
		if err != nil {
			return err
		}
		c.statics = append(c.statics, fixed{places[id].base, sent})
	}
	return nil
}

// runResident is Run on a device. It queues the kernels, and does not wait for them.
func (c *Code) runResident(ctx context.Context, outputs, inputs []*tensor.Tensor) error {
	held := make([]*tensor.Tensor, c.bases) // at each base
	copy(held, inputs)
	if err := PlaceAll(c.memory, held[:len(inputs)]); err != nil {
		return err
	}
	for _, s := range c.statics {
		held[s.base] = (*tensor.Tensor)(s.data)
	}
	err := c.queue(ctx, held)
	for i := 0; i < len(c.outputs) && err == nil; i++ {
		v := &c.outputs[i]
		outputs[i] = (*tensor.Tensor)((*strided.Array)(held[v.place.base]).At(v.place.offset, uint32(v.DType), v.Shape, v.Strides))
	}
	if err != nil {
		for _, r := range c.results {
			_ = held[r.base].Free() // The first failure says more.
		}
		return Shortfall(c.memory, c.Peak()+float64(c.workspace), err)
	}
	return nil
}

// queue adds the results to held, and queues the kernels.
func (c *Code) queue(ctx context.Context, held []*tensor.Tensor) (err error) {
	defer runtime.KeepAlive(held)
	for _, r := range c.results {
		if held[r.base], err = Empty(c.memory, r.dtype, []int{r.length}); err != nil {
			return err
		}
	}
	if c.arenaBytes > 0 {
		if held[c.arenaBase], err = Empty(c.memory, tensor.Bool, []int{c.arenaBytes}); err != nil {
			return err
		}
	}
	bases := make([]unsafe.Pointer, c.bases+c.operands)
	for i, t := range held {
		if t != nil {
			bases[i] = (*strided.Array)(t).Address()
		}
	}
	err = execute(ctx, c.instructions, bases[:c.bases], bases[c.bases:])
	if failure := held[c.arenaBase].Free(); err == nil {
		return failure
	}
	return err
}
