package blocks

import (
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// copying is the op that gathers the blocks of a structure from another arrangement, or
// scatters them to it and fills the rest with zeros. Each is the transpose of the other.
type copying struct {
	s       *Structure
	other   arrangement
	signs   signs
	scatter bool
}

func (copying) Name() string { return "copy_blocks" }

// AppendKey implements lower.Keyed.
func (op copying) AppendKey(key []byte) []byte {
	return op.other.appendKey(op.signs.appendKey(appendFlags(append(key, op.s.key...), op.scatter)))
}

func (op copying) id() string { return identify(op.AppendKey(nil)) }

func (op copying) Attrs() []graph.Attr { return []graph.Attr{{Name: "blocks", Value: op.id()}} }

func (op copying) lengths() (int, []int) {
	if op.scatter {
		return op.other.len(), []int{op.s.Len}
	}
	return op.s.Len, []int{op.other.len()}
}

func (op copying) Infer(in []graph.Meta) ([]graph.Meta, error) { return infer(op, in) }

func (op copying) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	return lowerBatch(op, b, in, out[0])
}

func (op copying) Transpose(_, cotangents []value, _ []bool) ([]value, error) {
	op.scatter = !op.scatter
	return graph.ApplyAll(op, cotangents...)
}

func (op copying) Batch(in []value, batched []bool) ([]value, error) {
	return transform.ApplyToBatch(op, in, batched)
}

func (op copying) emit(b *lower.Builder, dst lower.Array, in []lower.Array) {
	if op.scatter && op.s.Len < op.other.len() {
		b.Zero(dst)
	}
	b.Fail(hostmem.Check(bytesToPlan * float64(op.s.Blocks)))
	if b.Err() != nil || op.s.Len == 0 {
		return
	}
	locate, err := op.other.locator(op.s)
	if b.Fail(err); err != nil {
		return
	}
	m, flips, there := newMover(b, dst, in[0], op.s.Blocks), op.signs.flips(op.s), newBlock(len(op.s.Legs))
	sizes := make([]int, len(op.s.Legs))
	op.s.visit(func(here *Block) {
		locate(here, there)
		for k, sector := range here.Sectors {
			sizes[k] = op.s.Legs[k].Sectors()[sector].Dim
		}
		if op.scatter {
			m.add(sizes, there, here, flips(here))
		} else {
			m.add(sizes, here, there, flips(here))
		}
	})
	m.finish(op.id())
}
