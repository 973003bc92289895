package lower

import (
	"context"
	"math"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/scratch"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Len returns the number of kernels so far, which marks a place for Frame.Run.
func (b *Builder) Len() int { return len(b.launches) }

// Keep stops the memory of a temporary from being reused, so that the kernels
// that read it can run again. No kernel that is added later may name it.
func (b *Builder) Keep(a Array) { b.buffers[a.buffer].lastUse = math.MaxInt }

// Call adds a kernel that is not the back end's. Equal keys mean equal kernels.
func (b *Builder) Call(key string, kernel device.Kernel, dst Array, operands ...Array) {
	b.launch([]byte("c"+key), func() (device.Kernel, error) { return kernel, nil }, append([]Array{dst}, operands...)...)
}

// Workspace returns the most bytes that one kernel works in.
func (c *Code) Workspace() int { return c.workspace }

// Allocate returns n elements with arbitrary contents, on the heap.
func Allocate(dtype tensor.DType, n int) unsafe.Pointer {
	return allocation{dtype: dtype, length: n}.allocate()
}

// Frame is the memory for running parts of a Code that has no outputs, again and
// again, on one goroutine at a time.
type Frame struct {
	// Inputs holds the address of each input, which may change between runs.
	Inputs []unsafe.Pointer

	code            *Code
	bases, operands []unsafe.Pointer
	arena           scratch.Buffer
	resident        *strided.Buffer // the arena on a device
}

// NewFrame returns a frame, which the caller must free.
func (c *Code) NewFrame() (*Frame, error) {
	f := &Frame{code: c, bases: make([]unsafe.Pointer, c.bases), operands: make([]unsafe.Pointer, c.operands)}
	var err error
	if c.memory == nil {
		f.arena, err = scratch.Get(c.arenaBytes)
		f.bases[c.arenaBase] = f.arena.Data
	} else if f.resident, err = strided.Allocate(c.memory, c.arenaBytes); err == nil {
		f.bases[c.arenaBase] = f.resident.Address()
	}
	if err != nil {
		return nil, err
	}
	f.Inputs = f.bases[:c.arenaBase]
	for _, s := range c.statics {
		f.bases[s.base] = s.data.Address()
	}
	return f, nil
}

// Run runs the kernels between two marks from Builder.Len.
func (f *Frame) Run(ctx context.Context, from, to int) error {
	return execute(ctx, f.code.instructions[from:to], f.bases, f.operands)
}

// Free gives back the frame's memory.
func (f *Frame) Free() {
	scratch.Put(f.arena)
	_ = f.resident.Free() // A device that cannot free fails its next call too.
}
