package mps

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// Environments holds the contractions of ⟨bra|op|ket⟩ from either end of a chain. An environment
// has three indices: a bond of the ket, that of the operator, and that of the bra, primed.
// Each is computed when it is first asked for, and kept until a core within it changes.
type Environments struct {
	op       *MPO
	bra, ket []*network.Tensor
	// left[k] covers the first k sites, and right[k] the last k.
	left, right []*network.Tensor
}

// NewEnvironments returns the environments of ⟨bra|op|ket⟩, which must all have the same sites.
func NewEnvironments(bra *MPS, op *MPO, ket *MPS) (*Environments, error) {
	if err := cmp.Or(bra.orEmpty().matches(op.orEmpty()), ket.orEmpty().matches(op.orEmpty())); err != nil {
		return nil, err
	}
	end := func(k int) []*network.Tensor {
		return []*network.Tensor{unit(ket.bonds[k], op.bonds[k], bra.bonds[k].Prime())}
	}
	return &Environments{op, slices.Clone(bra.cores), slices.Clone(ket.cores), end(0), end(len(op.sites))}, nil
}

// checkRange fails unless the sites from first up to end lie in the chain. There may be none.
func (e *Environments) checkRange(first, end int) error {
	switch {
	case e == nil || e.op == nil:
		return fmt.Errorf("mps: %w: the Environments must come from NewEnvironments", tensor.ErrNil)
	case first < 0 || end < first || end > len(e.ket):
		return fmt.Errorf("mps: %w: a chain of %d sites has no range from %d up to %d", tensor.ErrIndex, len(e.ket), first, end)
	}
	return nil
}

// column returns the three cores of site j.
func (e *Environments) column(j int) []*network.Tensor {
	return []*network.Tensor{e.ket[j], e.op.cores[j], e.bra[j].Conj().Prime()}
}

// extend adds site j to an environment on either side of it.
func (e *Environments) extend(env *network.Tensor, j int) *network.Tensor {
	return network.Contract(append([]*network.Tensor{env}, e.column(j)...)...)
}

// Left returns the contraction of the sites before j, which is from 0 to the number of sites.
func (e *Environments) Left(j int) *network.Tensor {
	if err := e.checkRange(0, j); err != nil {
		return failed("environment", err)
	}
	for k := len(e.left); k <= j; k++ {
		e.left = append(e.left, e.extend(e.left[k-1], k-1))
	}
	return e.left[j]
}

// Right returns the contraction of the sites after j, which is from -1 to the last site.
func (e *Environments) Right(j int) *network.Tensor {
	if err := e.checkRange(j+1, j+1); err != nil {
		return failed("environment", err)
	}
	n := len(e.ket)
	for k := len(e.right); k < n-j; k++ {
		e.right = append(e.right, e.extend(e.right[k-1], n-k))
	}
	return e.right[n-1-j]
}

// Set replaces the cores of the bra and the ket on site j, and frees the environments that
// held the old ones. The bra's core is given as [MPS.Tensor] gives it, not conjugated.
func (e *Environments) Set(j int, bra, ket *network.Tensor) error {
	if err := cmp.Or(e.checkRange(j, j+1), bra.Err(), ket.Err()); err != nil {
		return err
	}
	for _, core := range []*network.Tensor{bra, ket} {
		if indices := core.Indices(); len(indices) != 3 || !slices.Contains(indices, e.op.sites[j]) {
			return fmt.Errorf("mps: %w: a core of site %d needs the index %v and two bonds, not %v", tensor.ErrIndex, j, e.op.sites[j], indices)
		}
	}
	e.bra[j], e.ket[j] = bra, ket
	e.left = slices.Delete(e.left, min(j+1, len(e.left)), len(e.left))
	e.right = slices.Delete(e.right, min(len(e.ket)-j, len(e.right)), len(e.right))
	return nil
}

// Effective returns the operator that acts on the given number of sites from first on, with
// the rest of the chain held fixed. With no sites it acts on the bond before first.
func (e *Environments) Effective(first, sites int) *Effective {
	if err := e.checkRange(first, first+sites); err != nil {
		return NewEffective(failed("effective", err), nil)
	}
	return NewEffective(e.Left(first), e.Right(first+sites-1), e.op.cores[first:first+sites]...)
}

// Effective is an operator on a few sites of a chain, or on one bond, between two environments.
type Effective struct {
	// factors has the left environment, the product of the cores if there are any, and the right one.
	factors []*network.Tensor
}

// NewEffective returns the operator of any number of cores of an [MPO] between two
// environments, whose indices are as in [Environments].
func NewEffective(left, right *network.Tensor, cores ...*network.Tensor) *Effective {
	if len(cores) > 1 {
		cores = []*network.Tensor{network.Contract(cores...)}
	}
	return &Effective{slices.Concat([]*network.Tensor{left}, cores, []*network.Tensor{right})}
}

// Apply returns the operator times t, whose indices are the ket's outer bonds and its sites.
// The result has the bra's in their place, without primes. So if the bra is the ket, Apply
// is a [network.Operator].
func (h *Effective) Apply(t *network.Tensor) *network.Tensor {
	if h == nil || h.factors == nil {
		return failed("effective", fmt.Errorf("mps: %w: the Effective is nil or zero", tensor.ErrNil))
	}
	image := network.Contract(slices.Concat(h.factors[:1], []*network.Tensor{t}, h.factors[1:])...)
	if got := image.Indices(); image.Err() == nil && (len(got) != len(t.Indices()) || len(image.Common(t)) > 0) {
		return failed("effective", fmt.Errorf("mps: %w: the operator does not act on the indices %v, and leaves %v", tensor.ErrIndex, t.Indices(), got))
	}
	return image.Relabel(func(i network.Index) network.Index { return i.WithLevel(i.Level() - 1) })
}
