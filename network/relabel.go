package network

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// Relabel returns t with f of each index in its place.
func (t *Tensor) Relabel(f func(Index) Index) *Tensor {
	if t = t.orFailed(); f == nil {
		return fail("relabel", fmt.Errorf("%w: the function is nil", tensor.ErrNil), t.value)
	}
	return named("relabel", t.value, lists.Map(t.indices, f))
}

// change applies f to the given indices, which t must have, or if there are none to all.
func (t *Tensor) change(op string, indices []Index, f func(Index) Index) *Tensor {
	t = t.orFailed()
	if _, err := t.axes(indices); err != nil {
		return fail(op, err, t.value)
	}
	return named(op, t.value, lists.Map(t.indices, func(i Index) Index {
		if len(indices) == 0 || slices.Contains(indices, i) {
			return f(i)
		}
		return i
	}))
}

// Replace returns t with the index to in place of from.
func (t *Tensor) Replace(from, to Index) *Tensor {
	return t.change("replace", []Index{from}, func(Index) Index { return to })
}

// Prime raises the prime level of the given indices, or of all if none are given.
func (t *Tensor) Prime(indices ...Index) *Tensor { return t.change("prime", indices, Index.Prime) }

// Unprime is like [Tensor.Prime], and sets the levels to 0.
func (t *Tensor) Unprime(indices ...Index) *Tensor {
	return t.change("unprime", indices, func(i Index) Index { return i.WithLevel(0) })
}

// Fuse returns t with one index in place of parts, of which the first varies fastest. Its
// size must be the product of theirs.
func (t *Tensor) Fuse(fused Index, parts ...Index) *Tensor {
	t = t.orFailed()
	rest := except(t.indices, parts)
	v := t.ordered("fuse", slices.Concat(parts, rest))
	if v.Err() != nil {
		return &Tensor{value: v}
	}
	shape := v.Dims()
	return named("fuse", v.ReshapeSym(append([]graph.Dim{opkit.Product(shape[:len(parts)])}, shape[len(parts):]...)...), append([]Index{fused}, rest...))
}

// Split undoes [Tensor.Fuse]. At most one of parts may have [AnyDim].
func (t *Tensor) Split(fused Index, parts ...Index) *Tensor {
	t = t.orFailed()
	rest := except(t.indices, []Index{fused})
	v := t.ordered("split", append([]Index{fused}, rest...))
	if v.Err() != nil {
		return &Tensor{value: v}
	}
	return named("split", v.ReshapeSym(append(graph.Sizes(dims(parts)...), v.Dims()[1:]...)...), slices.Concat(parts, rest))
}
