package blocks

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// The ops of this package take the elements of a tensor along their first axis. Any other
// axes are batches, which only ad.Vmap adds.

// A primitive is an op from which the others are made.
type primitive interface {
	graph.Op
	// lengths returns those of the result and of the inputs.
	lengths() (out int, in []int)
	// emit adds the kernels for compact vectors.
	emit(b *lower.Builder, dst lower.Array, in []lower.Array)
}

// identify returns a short name for a key, which is the same in every process.
func identify(key []byte) string {
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:16])
}

func infer(op primitive, in []graph.Meta) ([]graph.Meta, error) {
	length, want := op.lengths()
	if len(in) != len(want) {
		return nil, opkit.ErrInputs
	}
	dtype := tensor.Float32
	for k, m := range in {
		if !opkit.IsInexact(m.DType) {
			return nil, fmt.Errorf("%w: a symmetric tensor must be floating-point or complex, not %v", tensor.ErrDType, m.DType)
		}
		if m.Rank() == 0 || m.Rank() != in[0].Rank() {
			return nil, opkit.ErrInputs
		}
		if _, ok := m.Extents[0].Unify(graph.Exactly(graph.Size(want[k]))); !ok {
			return nil, fmt.Errorf("%w: the blocks have %d elements, not %v", tensor.ErrShape, want[k], m.Extents[0])
		}
		dtype = tensor.Promote(dtype, m.DType)
	}
	return []graph.Meta{{DType: dtype, Extents: append([]graph.Extent{graph.Exactly(graph.Size(length))}, in[0].Extents[1:]...)}}, nil
}

// lowerBatch emits op for each member of a batch.
func lowerBatch(op primitive, b *lower.Builder, in []lower.Array, out tensor.Spec) []lower.Array {
	dst := b.New(out.DType, out.Shape)
	count, _ := strided.Count(out.Shape[1:], 1)
	whole := make([]lower.Array, len(in))
	for k, a := range in {
		if whole[k] = b.Reshape(a, []int{a.Shape[0], count}); a.Shape[0] > 1 && whole[k].Strides[0] != 1 {
			whole[k] = b.Clone(whole[k])
		}
	}
	for h := 0; h < count && out.Shape[0] > 0; h++ {
		member := lists.Map(whole, func(a lower.Array) lower.Array { return vector(a, h*a.Strides[1], a.Shape[0]) })
		op.emit(b, vector(dst, h*out.Shape[0], out.Shape[0]), member)
	}
	return []lower.Array{dst}
}

func vector(a lower.Array, offset, length int) lower.Array {
	return a.View([]int{length}, []int{1}, offset)
}

// threads returns how many of the host's threads the builder's back end may use, or 0 if it is not the CPU's.
func threads(b *lower.Builder) int {
	if host, ok := b.Backend.(*cpu.Backend); ok {
		return host.Threads()
	}
	return 0
}
