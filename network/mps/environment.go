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
// When memory is short, those that were made earliest wait in a temporary file.
type Environments struct {
	op       *MPO
	bra, ket []*network.Tensor
	// Entry k of left covers the first k sites, and that of right the last k.
	left, right stack
}

// NewEnvironments returns the environments of ⟨bra|op|ket⟩, which must all have the same sites.
func NewEnvironments(bra *MPS, op *MPO, ket *MPS) (*Environments, error) {
	if err := cmp.Or(bra.orEmpty().matches(op.orEmpty()), ket.orEmpty().matches(op.orEmpty())); err != nil {
		return nil, err
	}
	n := len(op.sites)
	e := &Environments{op: op, bra: slices.Clone(bra.cores), ket: slices.Clone(ket.cores)}
	e.left.push(unit(ket.bonds[0].In(), op.bonds[0].In(), bra.bonds[0].Prime().Out()))
	e.right.push(unit(ket.bonds[n].Out(), op.bonds[n].Out(), bra.bonds[n].Prime().In()))
	return e, nil
}

// Spill keeps about so many bytes of environments in memory at most, and the rest in a temporary
// file in the folder dir. With 0 they go there only when memory is short, and with "" to the system's folder.
func (e *Environments) Spill(bytes int, dir string) {
	if e != nil {
		e.left.limit, e.left.dir, e.right.limit, e.right.dir = (bytes+1)/2, dir, (bytes+1)/2, dir
	}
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
	for k := e.left.len(); k <= j; k++ {
		e.left.push(e.extend(e.left.at(k-1), k-1))
	}
	return e.left.at(j)
}

// Right returns the contraction of the sites after j, which is from -1 to the last site.
func (e *Environments) Right(j int) *network.Tensor {
	if err := e.checkRange(j+1, j+1); err != nil {
		return failed("environment", err)
	}
	n := len(e.ket)
	for k := e.right.len(); k < n-j; k++ {
		e.right.push(e.extend(e.right.at(k-1), n-k))
	}
	return e.right.at(n - 1 - j)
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
	e.left.truncate(j + 1)
	e.right.truncate(len(e.ket) - j)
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
