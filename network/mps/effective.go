package mps

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/base/pool"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// Effective is an operator on a few sites of a chain, or on one bond, between two environments.
type Effective struct {
	// It is the sum of the products of these.
	terms [][]*network.Tensor
	// acts, if not nil, has the indices of its argument, of which a term may leave some alone.
	acts []network.Index

	mu       sync.Mutex
	like     *network.Tensor
	prepared []func(*network.Tensor) *network.Tensor
}

// NewEffective returns the operator of any number of cores of an [MPO] between two
// environments, whose indices are as in [Environments].
func NewEffective(left, right *network.Tensor, cores ...*network.Tensor) *Effective {
	if len(cores) > 1 {
		cores = []*network.Tensor{network.Contract(cores...)}
	}
	return &Effective{terms: [][]*network.Tensor{slices.Concat([]*network.Tensor{left}, cores, []*network.Tensor{right})}}
}

// Apply returns the operator times t, whose indices are the ket's outer bonds and its sites.
// The result has the bra's in their place, without primes. So if the bra is the ket, Apply
// is a [network.Operator].
func (h *Effective) Apply(t *network.Tensor) (sum *network.Tensor) {
	if h == nil || h.terms == nil {
		return failed("effective", fmt.Errorf("mps: %w: the Effective is nil or zero", tensor.ErrNil))
	}
	if t.Err() != nil {
		return t.Conj()
	}
	own := t.Indices()
	terms := h.prepare(t)
	for _, image := range sideBySide(t, len(terms), func(k int) *network.Tensor { return h.unprimed(terms[k](t), t, own) }) {
		if sum == nil {
			sum = image
		} else {
			sum = sum.Add(image)
		}
	}
	return sum
}

// unprimed returns the image of t, whose indices are own, with the bra's indices in place of their primes.
func (h *Effective) unprimed(image, t *network.Tensor, own []network.Index) *network.Tensor {
	got := image.Indices()
	fits := len(got) == len(own) && len(image.Common(t)) == 0
	if h.acts != nil {
		fits = len(own) == len(h.acts) && !slices.ContainsFunc(own, func(i network.Index) bool { return !slices.Contains(h.acts, i) })
	}
	if image.Err() == nil && !fits {
		return failed("effective", fmt.Errorf("mps: %w: the operator does not act on the indices %v, and leaves %v", tensor.ErrIndex, own, got))
	}
	image = image.Relabel(func(i network.Index) network.Index {
		if slices.Contains(own, i) {
			return i
		}
		return i.WithLevel(i.Level() - 1)
	})
	if h.acts != nil {
		return image.Like(t)
	}
	return image
}

// sideBySide returns f of 0 to n-1, on as many threads as t's back end has. With small blocks, much of
// the time goes to planning, which only this can share out.
func sideBySide[T any](t *network.Tensor, n int, f func(k int) T) []T {
	results, threads := make([]T, n), 1
	if host, ok := cmp.Or[any](t.Stored().Backend(), cpu.Default()).(*cpu.Backend); ok && !opkit.IsTracked(t.Stored()) {
		threads = host.Threads()
	}
	// The last may be far the longest. The caller starts on it, since only it can be joined by the others.
	pool.Each(n, threads, func(k int) { results[n-1-k] = f(n - 1 - k) })
	return results
}

// prepare returns the terms, planned for arguments like t.
func (h *Effective) prepare(t *network.Tensor) []func(*network.Tensor) *network.Tensor {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.like == nil || !slices.Equal(h.like.Legs(), t.Legs()) || !slices.Equal(h.like.Charge(), t.Charge()) {
		h.like = t
		h.prepared = sideBySide(t, len(h.terms), func(k int) func(*network.Tensor) *network.Tensor { return network.Prepare(t, h.terms[k]...) })
	}
	return h.prepared
}
