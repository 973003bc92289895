package einsum

import (
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/einsum/internal/block"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// The inputs of a loop's code, after the operands.
const (
	inBlock  = iota // the compact block that is being written or stored
	inPlace         // where that block belongs in the result
	inResult        // all of the result
	inCopy          // an overlapping destination
	inScales        // a worker's scales
	numInputs
)

// loopCode is a loop lowered for one set of strides. Its kernels clear the result,
// run the steps, store a block, and copy the result if need be.
type loopCode struct {
	*loop
	code   *lower.Code
	to     destination
	memory device.Memory // or nil on the host
	// embeds is whether the blocks cover only a diagonal of the result.
	embeds bool
	// starts[n] marks the first step to run once n wheels have turned. The one past
	// all wheels is the first of all.
	starts              []int
	store, copyOut, end int
	moves               [][]move // for each wheel
	place               []int    // the strides of a block within the result
	walker              func() *walker
}

// move is how far an input's address goes when a wheel turns by one.
type move struct{ input, bytes int }

// lower takes the strides of the operands, and then of any given destination.
func (l *loop) lower(b *lower.Builder, specs []tensor.Spec, strides [][]int, to destination) (*loopCode, error) {
	if l.workers > 1 {
		b.Backend = b.Backend.(*cpu.Backend).Serial()
	}
	c := &loopCode{loop: l, to: to, memory: lower.MemoryOf(b.Backend), starts: make([]int, len(l.labels)+2), moves: make([][]move, len(l.labels))}
	backend := b.Backend
	c.walker = sync.OnceValue(func() *walker { return newWalker(l, backend) })
	n, dtype, shape := len(specs), l.whole.result.DType, l.body.result.Shape
	operands := make([]lower.Array, n)
	for i, op := range specs {
		operands[i] = b.Input(op.DType, op.Shape, strides[i])
	}
	resultStrides := strided.ColMajor(l.whole.result.Shape)
	if to == lastInput {
		resultStrides = strides[n]
	}
	folded := newView(lower.Array{Strides: resultStrides}, l.whole.output)
	for _, label := range l.body.output {
		c.place = append(c.place, folded.stride(label))
	}
	for k, wheel := range l.labels {
		for _, at := range wheel.operands {
			c.moves[k] = append(c.moves[k], move{at.operand, strides[at.operand][at.axis] * specs[at.operand].DType.Size()})
		}
		c.moves[k] = append(c.moves[k], move{n + inPlace, folded.stride(wheel.label) * dtype.Size()})
	}
	compact, place := b.Input(dtype, shape, strided.ColMajor(shape)), b.Input(dtype, shape, c.place)
	result, copied := b.Input(dtype, l.whole.result.Shape, resultStrides), b.Input(dtype, l.whole.result.Shape, strides[len(strides)-1])
	scales := b.Input(tensor.Int64, []int{len(l.body.labels) + 1}, []int{int(unsafe.Sizeof(block.Scale{})) / 8})

	c.embeds = l.whole.bytes(folded.labels) < l.whole.resultBytes()
	b.Zero(result)
	var kept []lower.Array
	c.starts[len(c.starts)-1] = b.Len()
	level, begin := len(l.labels), b.Len()
	l.body.lowerSteps(b, compact, operands, func(id int, a lower.Array) {
		for ; level > l.levels[id]; level-- {
			c.starts[level] = begin
		}
		if to == scaledTensor {
			c.addBalancer(b, id, a, scales)
		}
		if begin = b.Len(); l.kept[id] {
			kept = append(kept, a)
		}
	})
	c.store = b.Len()
	b.Copy(place, compact)
	if c.copyOut = b.Len(); to == overlapping {
		b.Copy(copied, result)
	}
	c.end = b.Len()
	for _, a := range kept {
		b.Keep(a)
	}
	var err error
	c.code, err = b.Finish()
	return c, err
}

// addBalancer follows the step that makes tensor id.
func (c *loopCode) addBalancer(b *lower.Builder, id int, result, scales lower.Array) {
	s := c.body
	inputs := s.steps[id-len(s.operands)].inputs
	x, y := inputs[0], len(s.labels) // the scale of 1
	labels := s.labels[x]
	if len(inputs) == 2 {
		y = inputs[1]
		labels = distinct(slices.Concat(labels, s.labels[y]))
	}
	k := block.Balancer{Len: int(s.elements(s.labels[id])), DType: s.result.DType, Threads: threads(b.Backend), Device: c.memory}
	k.Terms = s.elements(labels) / float64(k.Len)
	of := func(id int) lower.Array { return scales.Slice(0, id, 1, 1) }
	b.Call(fmt.Sprint(k.Len, k.Terms), k, result, of(id), of(x), of(y))
}
