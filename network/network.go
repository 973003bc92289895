package network

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/network/internal/persistent"
	"github.com/tfx/tfx/tensor"
)

// Network is a list of tensors with tags, joined by the indices that they share. Any
// number may share one. The zero Network is empty, and only Add changes one. A copy is a
// separate network. A nil Network has one tensor, which has failed, whatever is added
// or selected.
type Network struct{ members persistent.List[member] }

type member struct {
	tensor *Tensor
	tags   tagSet
}

// Add adds a tensor. Commas separate tags, as in [NewIndex].
func (n *Network) Add(t *Tensor, tags ...string) {
	if n != nil {
		n.members = n.members.Append(member{t.orFailed(), newTagSet(tags)})
	}
}

func (n *Network) orFailed() *Network {
	if n == nil {
		n = new(Network)
		n.Add(fail("network", fmt.Errorf("%w: the Network is nil", tensor.ErrNil)))
	}
	return n
}

// Tensors returns the tensors, in the order in which they were added.
func (n *Network) Tensors() []*Tensor {
	var tensors []*Tensor
	for m := range n.orFailed().members.Backward() {
		tensors = append(tensors, m.tensor)
	}
	slices.Reverse(tensors)
	return tensors
}

// Tags returns the sorted tags of t, or nil if it is not in the network.
func (n *Network) Tags(t *Tensor) []string {
	var first tagSet // t may have been added more than once
	for m := range n.orFailed().members.Backward() {
		if m.tensor == t {
			first = m.tags
		}
	}
	return first.list()
}

// Select returns the network of the tensors that have all the given tags.
func (n *Network) Select(tags ...string) *Network {
	selected, _ := n.partition(newTagSet(tags))
	return selected
}

// Without returns the network of the tensors that Select leaves out.
func (n *Network) Without(tags ...string) *Network {
	_, rest := n.partition(newTagSet(tags))
	return rest
}

func (n *Network) partition(tags tagSet) (selected, rest *Network) {
	if n == nil {
		return n.orFailed(), n.orFailed()
	}
	selected, rest = new(Network), new(Network)
	for _, m := range n.members.Slice() {
		to := rest
		if m.tags.has(tags) {
			to = selected
		}
		to.members = to.members.Append(m)
	}
	return selected, rest
}

// Contract is like the function [Contract], and leaves the indices in keep unsummed.
func (n *Network) Contract(keep ...Index) *Tensor { return contract(n.Tensors(), keep) }

// Merge returns the network in which the tensors that have the given tags, separated by
// commas, are contracted into one. That one comes last, has all their tags, and keeps the
// indices in keep and those of the other tensors. It has failed if there were none.
func (n *Network) Merge(tags string, keep ...Index) *Network {
	selected, rest := n.partition(newTagSet([]string{tags}))
	var all []string
	for m := range selected.members.Backward() {
		all = append(all, string(m.tags))
	}
	if all == nil {
		rest.Add(fail("merge", fmt.Errorf("%w: no tensor has the tags %q", tensor.ErrIndex, tags)))
		return rest
	}
	tensors, needed := selected.Tensors(), append(rest.Tensors(), &Tensor{indices: keep})
	merged, passed, wanted := contract(tensors, shared(tensors, needed)), 0, newTagSet([]string{tags})
	// Each odd tensor that moves to the end passes those that stay behind it.
	negate := false
	for m := range n.orFailed().members.Backward() {
		if m.tensor.isOdd() && m.tags.has(wanted) {
			negate = negate != (passed%2 == 1)
		} else if m.tensor.isOdd() {
			passed++
		}
	}
	if negate {
		merged = merged.Scale(-1)
	}
	rest.Add(merged, all...)
	return rest
}

// Environment returns the contraction of all the tensors but t, such that t.Mul of it
// is the whole network's.
func (n *Network) Environment(t *Tensor) *Tensor {
	others := n.Tensors()
	k := slices.Index(others, t)
	if k < 0 {
		return fail("environment", fmt.Errorf("%w: the tensor is not in the network", tensor.ErrIndex), t.Stored())
	}
	others = slices.Delete(others, k, k+1)
	env := contract(others, shared(others, []*Tensor{t}))
	if passed := lists.Count(lists.Map(others[:k], (*Tensor).isOdd)); t.isOdd() && passed%2 == 1 {
		return env.Scale(-1)
	}
	return env
}

// shared returns the indices that both lists of tensors have.
func shared(these, those []*Tensor) (both []Index) {
	here := map[Index]bool{}
	for _, t := range these {
		for _, i := range t.indices {
			here[i] = true
		}
	}
	for _, t := range those {
		both = append(both, slices.DeleteFunc(slices.Clone(t.indices), func(i Index) bool { return !here[i] })...)
	}
	return both
}

// Einsum returns what [Network.Contract] computes and the indices of its result. Use it to
// make an einsum.Plan, for a path search, slices or an exponent.
func (n *Network) Einsum(keep ...Index) (expr *einsum.Expr, operands []*graph.Value, result []Index, err error) {
	return expression(n.Tensors(), keep)
}
