package lower

import (
	"unsafe"

	"github.com/tfx/tfx/internal/base/arena"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/scratch"
	"github.com/tfx/tfx/internal/base/strided"
)

// Own returns a with memory that the caller of Run can keep and change: compact,
// column-major, and shared with no input and no other array from Own.
func (b *Builder) Own(a Array) Array {
	buf := b.buffers[a.buffer]
	if buf.kind != temporary || buf.length != a.layout().Len() || !a.layout().IsColMajor() {
		a = b.Clone(a)
	}
	b.buffers[a.buffer].kind = output
	return a.View(a.Shape, strided.ColMajor(a.Shape), 0)
}

// Finish returns the code that computes outputs. Those that are not from Own may
// be views of inputs or of each other.
func (b *Builder) Finish(outputs ...Array) (*Code, error) {
	if b.err != nil {
		return nil, b.err
	}
	for _, a := range outputs {
		if buf := &b.buffers[a.buffer]; buf.kind == temporary {
			buf.kind = output
		}
	}
	// Each buffer is at a place relative to one of the bases of a run: the
	// inputs, the arena, and then the buffers that have an allocation of their own.
	c := new(b.code)
	places := make([]place, len(b.buffers))
	for i, id := range b.inputs {
		places[id].base = i
	}
	c.arenaBase = len(b.inputs)
	c.bases = c.arenaBase + 1
	for id, buf := range b.buffers {
		switch {
		case buf.kind == static:
			c.statics = append(c.statics, fixed{c.bases, buf.data})
		case buf.kind == output:
			c.results = append(c.results, allocation{c.bases, buf.dtype, buf.length})
			c.resultBytes += float64(buf.length * buf.dtype.Size())
		case buf.kind == input:
			continue
		case !buf.boxed():
			places[id].base = c.arenaBase
			continue
		}
		places[id].base = c.bases
		c.bases++
	}
	if err := b.schedule(c, places); err != nil {
		return nil, err
	}
	for _, a := range outputs {
		c.outputs = append(c.outputs, view{a, places[a.buffer].of(a)})
		c.Held += int(unsafe.Sizeof(view{})) + 16*len(a.Shape)
	}
	c.Held += int(unsafe.Sizeof(*c)) + 32*c.bases
	if c.memory = MemoryOf(b.Backend); c.memory != nil {
		if err := b.moveStatics(c, places); err != nil {
			return nil, err
		}
	}
	c.small = c.isSmall()
	return c, nil
}

// boxed reports whether the buffer may hold pointers, and so cannot be in the arena.
func (buf buffer) boxed() bool { return buf.dtype.IsUserDefined() }

func (p place) of(a Array) place { return place{p.base, p.offset + a.offset*a.DType.Size()} }

// schedule makes the instructions, giving each temporary memory from its first
// use to its last.
func (b *Builder) schedule(c *Code, places []place) error {
	planner := arena.New()
	spans := make([]arena.Span, len(b.buffers)) // Size is 0 until the first use, and -1 after the last
	var boxed, uses int
	for _, l := range b.launches {
		uses += len(l.arrays)
	}
	free := make([]place, uses)
	c.instructions = make([]instruction, len(b.launches))
	for i, l := range b.launches {
		in := &c.instructions[i]
		in.kernel, in.source = l.kernel, l.source
		in.places, free = free[:0:len(l.arrays)], free[len(l.arrays):]
		for _, a := range l.arrays {
			if buf, span := b.buffers[a.buffer], &spans[a.buffer]; buf.kind == temporary && span.Size == 0 {
				span.Size = scratch.RoundUp(max(buf.length*buf.dtype.Size(), 1))
				if buf.boxed() {
					in.make, boxed = append(in.make, allocation{places[a.buffer].base, buf.dtype, buf.length}), boxed+span.Size
					c.boxedBytes = max(c.boxedBytes, boxed)
				} else {
					*span = planner.Alloc(span.Size)
					places[a.buffer].offset = span.Offset
				}
			}
			if planner.Size()+boxed > MaxBytes {
				return hostmem.Check(float64(planner.Size() + boxed))
			}
			in.places = append(in.places, place{places[a.buffer].base, places[a.buffer].offset + a.offset})
		}
		for _, a := range l.arrays {
			if buf, span := b.buffers[a.buffer], &spans[a.buffer]; buf.lastUse == i+1 && span.Size > 0 {
				if buf.boxed() {
					in.drop, boxed = append(in.drop, places[a.buffer].base), boxed-span.Size
				} else {
					planner.Free(*span)
				}
				span.Size = -1
			}
		}
		c.operands = max(c.operands, len(l.arrays)-1)
		c.Held += int(unsafe.Sizeof(*in)) + len(in.places)*int(unsafe.Sizeof(place{}))
	}
	c.arenaBytes = planner.Size()
	return nil
}
