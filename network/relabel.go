package network

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/tensor"
)

// Relabel returns t with f of each index in its place.
func (t *Tensor) Relabel(f func(Index) Index) *Tensor {
	if t = t.orFailed(); f == nil {
		return fail("relabel", fmt.Errorf("%w: the function is nil", tensor.ErrNil), t.value)
	}
	return t.renamed("relabel", lists.Map(t.indices, f))
}

// renamed returns t with other indices, which it takes over.
func (t *Tensor) renamed(op string, indices []Index) *Tensor {
	if t.structure == nil {
		return named(op, t.value, indices)
	}
	if err := checkIndices(indices); err != nil {
		return fail(op, err, t.value)
	}
	for axis, i := range indices {
		if old := t.indices[axis]; i.space != old.space {
			return fail(op, fmt.Errorf("%w: %v has %v, and cannot replace %v with %v", ErrSymmetry, i, i.Space(), old, old.Space()), t.value)
		}
	}
	return &Tensor{t.value, indices, t.structure}
}

// change applies f to the given indices, which t must have, or if there are none to all.
func (t *Tensor) change(op string, indices []Index, f func(Index) Index) *Tensor {
	t = t.orFailed()
	if _, err := t.axes(indices); err != nil {
		return fail(op, err, t.value)
	}
	return t.renamed(op, lists.Map(t.indices, func(i Index) Index {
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
