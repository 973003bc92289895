package contract

import (
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/run/scaled"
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
	// starts[n] marks the first step to run once n labels have changed. The one past
	// all labels is the first of all.
	starts              []int
	store, copyOut, end int
	moves               [][]move // for each sliced label
	place               []int    // the strides of a block within the result
	walker              func() *walker
}

// move is how far an input's address goes when a label advances by one.
type move struct{ input, bytes int }

// lower takes the strides of the operands, and then of any given destination.
func (l *loop) lower(b *lower.Builder, operands []lower.Array, strides [][]int, to destination) (*loopCode, error) {
	if l.workers > 1 {
		b.Backend = b.Backend.(*cpu.Backend).Serial()
	}
	c := &loopCode{loop: l, to: to, memory: lower.MemoryOf(b.Backend), starts: make([]int, len(l.Labels)+2), moves: make([][]move, len(l.Labels))}
	backend := b.Backend
	c.walker = sync.OnceValue(func() *walker { return newWalker(l, backend) })
	n, dtype, shape := len(operands), l.whole.Result.DType, l.body.Result.Shape
	resultStrides := strided.ColMajor(l.whole.Result.Shape)
	if to == lastInput {
		resultStrides = strides[n]
	}
	folded := newView(lower.Array{Strides: resultStrides}, l.whole.Output)
	c.place = lists.Map(l.body.Output, folded.stride)
	for k, sliced := range l.Labels {
		for _, at := range sliced.Operands {
			c.moves[k] = append(c.moves[k], move{at.Operand, strides[at.Operand][at.Axis] * operands[at.Operand].DType.Size()})
		}
		c.moves[k] = append(c.moves[k], move{n + inPlace, folded.stride(sliced.Label) * dtype.Size()})
	}
	compact, place := b.Input(dtype, shape, strided.ColMajor(shape)), b.Input(dtype, shape, c.place)
	result, copied := b.Input(dtype, l.whole.Result.Shape, resultStrides), b.Input(dtype, l.whole.Result.Shape, strides[len(strides)-1])
	scales := b.Input(tensor.Int64, []int{len(l.body.Labels) + 1}, []int{int(unsafe.Sizeof(scaled.Scale{})) / 8})

	c.embeds = l.whole.bytes(folded.labels) < l.whole.ResultBytes()
	b.ZeroIn(l.whole.Semiring, result)
	var kept []lower.Array
	c.starts[len(c.starts)-1] = b.Len()
	level, begin := len(l.Labels), b.Len()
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
	inputs := s.Steps[id-len(s.Operands)].Inputs
	x, y := inputs[0], len(s.Labels) // the scale of 1
	if len(inputs) == 2 {
		y = inputs[1]
	}
	k := scaled.Balancer{Len: int(s.Elements(s.Labels[id])), DType: s.Result.DType, Threads: threads(b.Backend), Device: c.memory}
	k.Terms = s.Elements(Distinct(slices.Concat(lists.At(s.Labels, inputs)...))) / float64(k.Len)
	of := func(id int) lower.Array { return scales.Slice(0, id, 1, 1) }
	b.Call(fmt.Sprint(k.Len, k.Terms), k, result, of(id), of(x), of(y))
}
