package lower

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/elem"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/scratch"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Code is a finished sequence of kernels. It is safe for concurrent use.
type Code struct {
	// Held is about how many bytes the code itself takes.
	Held int

	memory       device.Memory // or nil on the host
	instructions []instruction
	statics      []fixed
	results      []allocation
	outputs      []view
	small        bool // see isSmall

	bases, arenaBase, operands        int
	arenaBytes, boxedBytes, workspace int
	resultBytes                       float64
}

// place is an address that is known only when the code runs.
type place struct{ base, offset int }

func (p place) in(bases []unsafe.Pointer) unsafe.Pointer { return unsafe.Add(bases[p.base], p.offset) }

type instruction struct {
	kernel device.Kernel
	places []place      // of the result, then the operands
	make   []allocation // boxed temporaries that start here
	drop   []int        // and the bases of those that end here
	source int
}

// failure returns the error to report for that of the kernel.
func (in *instruction) failure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return &KernelError{in.source, err}
}

type fixed struct {
	base int
	data *strided.Array
}

type allocation struct {
	base   int
	dtype  tensor.DType
	length int
}

func (a allocation) allocate() unsafe.Pointer {
	if a.dtype.IsUserDefined() {
		return elem.Lookup(uint32(a.dtype)).Make(a.length)
	}
	return scratch.Result(a.length * a.dtype.Size())
}

type view struct {
	Array
	place place
}

// KernelError is the failure of a kernel that was added with the given Builder.Source.
type KernelError struct {
	Source int
	Err    error
}

func (e *KernelError) Error() string { return e.Err.Error() }

// Unwrap returns the kernel's error.
func (e *KernelError) Unwrap() error { return e.Err }

// Peak returns the bytes that a run needs for its outputs and temporaries.
func (c *Code) Peak() float64 { return c.resultBytes + float64(c.arenaBytes+c.boxedBytes) }

// ReturnsViews reports whether an output may share memory with an input.
func (c *Code) ReturnsViews() bool {
	for i := range c.outputs {
		if c.outputs[i].place.base < c.arenaBase {
			return true
		}
	}
	return false
}

var frames = sync.Pool{New: func() any { return new([]unsafe.Pointer) }}

// Run fills outputs. The inputs must be laid out as they were declared, and
// be constants or in the back end's memory.
func (c *Code) Run(ctx context.Context, outputs, inputs []*tensor.Tensor) (err error) {
	switch {
	case c.small:
		outputs[0], err = c.runSmall(ctx, inputs)
		return err
	case c.memory != nil:
		return c.runResident(ctx, outputs, inputs)
	}
	need := c.Peak() + float64(c.workspace)
	if err := hostmem.Hold(need); err != nil {
		return err
	}
	frame := frames.Get().(*[]unsafe.Pointer)
	*frame = slices.Grow((*frame)[:0], c.bases+c.operands)[:c.bases+c.operands]
	defer func() {
		clear(*frame)
		frames.Put(frame)
		hostmem.Release(need)
	}()
	bases, operands := (*frame)[:c.bases], (*frame)[c.bases:]

	for i, t := range inputs {
		if err := (*strided.Array)(t).On(nil); err != nil {
			return fmt.Errorf("input %d: %w", i, err)
		}
		bases[i] = (*strided.Array)(t).Data()
	}
	if c.arenaBytes > 0 {
		arena, err := scratch.Get(c.arenaBytes)
		if err != nil {
			return err
		}
		defer scratch.Put(arena)
		bases[c.arenaBase] = arena.Data
	}
	for _, s := range c.statics {
		bases[s.base] = s.data.Data()
	}
	for _, r := range c.results {
		bases[r.base] = r.allocate()
	}
	if err := execute(ctx, c.instructions, bases, operands); err != nil {
		return err
	}
	for i := range c.outputs {
		v := &c.outputs[i]
		outputs[i] = (*tensor.Tensor)(strided.New(v.place.in(bases), uint32(v.DType), v.Shape, v.Strides))
	}
	return nil
}

// execute runs instructions. It uses operands as scratch.
func execute(ctx context.Context, instructions []instruction, bases, operands []unsafe.Pointer) error {
	for i := range instructions {
		if err := ctx.Err(); err != nil {
			return err
		}
		in := &instructions[i]
		for _, a := range in.make {
			bases[a.base] = a.allocate()
		}
		for k, p := range in.places[1:] {
			operands[k] = p.in(bases)
		}
		if err := in.kernel.Run(ctx, in.places[0].in(bases), operands[:len(in.places)-1]); err != nil {
			return in.failure(ctx, err)
		}
		for _, base := range in.drop {
			bases[base] = nil
		}
	}
	return nil
}
