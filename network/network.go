package network

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// Network is a list of tensors with tags, joined by the indices that they share. Any
// number may share one. The zero Network is empty, and only Add changes one. Copies
// share their memory, so add to only one; Select with no tags gives a separate one.
// A nil Network has one tensor, which has failed, whatever is added or selected.
type Network struct {
	tensors []*Tensor
	tags    []tagSet
}

// Add adds a tensor. Commas separate tags, as in [NewIndex].
func (n *Network) Add(t *Tensor, tags ...string) {
	if n != nil {
		n.tensors, n.tags = append(n.tensors, t.orFailed()), append(n.tags, newTagSet(tags))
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
func (n *Network) Tensors() []*Tensor { return slices.Clone(n.orFailed().tensors) }

// Tags returns the sorted tags of t, or nil if it is not in the network.
func (n *Network) Tags(t *Tensor) []string {
	if k := slices.Index(n.orFailed().tensors, t); k >= 0 {
		return n.tags[k].list()
	}
	return nil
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
	for k, t := range n.tensors {
		to := rest
		if n.tags[k].has(tags) {
			to = selected
		}
		to.tensors, to.tags = append(to.tensors, t), append(to.tags, n.tags[k])
	}
	return selected, rest
}

// Contract is like the function [Contract], and leaves the indices in keep unsummed.
func (n *Network) Contract(keep ...Index) *Tensor { return contract(n.orFailed().tensors, keep) }

// Merge returns the network in which the tensors that have the given tags, separated by
// commas, are contracted into one. That one comes last, has all their tags, and keeps the
// indices in keep and those of the other tensors. It has failed if there were none.
func (n *Network) Merge(tags string, keep ...Index) *Network {
	selected, rest := n.partition(newTagSet([]string{tags}))
	var all []string
	for _, own := range selected.tags {
		all = append(all, string(own))
	}
	if all == nil {
		rest.Add(fail("merge", fmt.Errorf("%w: no tensor has the tags %q", tensor.ErrIndex, tags)))
		return rest
	}
	needed := append(rest.Tensors(), &Tensor{indices: keep})
	rest.Add(contract(selected.tensors, shared(selected.tensors, needed)), all...)
	return rest
}

// Environment returns the contraction of all the tensors but t, such that its product
// with t is the whole network's.
func (n *Network) Environment(t *Tensor) *Tensor {
	others := n.Tensors()
	k := slices.Index(others, t)
	if k < 0 {
		return fail("environment", fmt.Errorf("%w: the tensor is not in the network", tensor.ErrIndex), t.Value())
	}
	others = slices.Delete(others, k, k+1)
	return contract(others, shared(others, []*Tensor{t}))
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
	return expression(n.orFailed().tensors, keep)
}
