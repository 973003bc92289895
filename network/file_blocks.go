package network

import (
	"fmt"
	"strings"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

type spaceEntry struct {
	Group   []factorEntry `json:"group"`
	Sectors []sectorEntry `json:"sectors"`
	Opposed string        `json:"opposed,omitzero"`
}

type factorEntry struct {
	Name      string `json:"name"`
	Modulus   int    `json:"modulus"`
	Fermionic bool   `json:"fermionic"`
}

type sectorEntry struct {
	Charge []int `json:"charge"`
	Dim    int   `json:"dim"`
}

func newSpaceEntry(i Index) *spaceEntry {
	if i.space == nil {
		return nil
	}
	return &spaceEntry{
		lists.Map(i.space.Group().Factors(), func(f abelian.Factor) factorEntry { return factorEntry(f) }),
		lists.Map(i.Space().Sectors(), func(s symmetry.Sector) sectorEntry { return sectorEntry{s.Charge, s.Dim} }),
		i.opposed,
	}
}

// giveTo sets the sectors of an index, if there are any.
func (e *spaceEntry) giveTo(i *Index) error {
	if e == nil {
		return nil
	}
	space, err := symmetry.NewSpace(
		lists.Map(e.Group, func(f factorEntry) symmetry.Factor {
			return symmetry.Factor{Name: f.Name, Modulus: f.Modulus, Fermionic: f.Fermionic}
		}),
		lists.Map(e.Sectors, func(s sectorEntry) symmetry.Sector { return symmetry.Sector{Charge: s.Charge, Dim: s.Dim} })...)
	switch {
	case err != nil:
		return err
	case space.Dim() != i.dim:
		return fmt.Errorf("its size is %d, but its sectors have %d states", i.dim, space.Dim())
	case strings.Trim(e.Opposed, "01") != "":
		return fmt.Errorf("the directions of its parts are %q, not zeros and ones", e.Opposed)
	}
	i.space, i.opposed = (*abelian.Space)(space), e.Opposed
	return nil
}

// A blocksEntry describes a tensor whose array is a list of its blocks.
type blocksEntry struct {
	In     []bool `json:"in"`
	Charge []int  `json:"charge"`
	// Rows is how many of the indices were stored as rows, which keeps the order of Stored.
	Rows int `json:"rows"`
}

func newBlocksEntry(t *Tensor) *blocksEntry {
	return &blocksEntry{lists.Map(t.Legs(), func(l Leg) bool { return l.In }), t.Charge(), t.structure.Split}
}

// tensor returns the tensor of an array, which is dense if there is no entry.
func (e *blocksEntry) tensor(array *graph.Value, indices []Index) *Tensor {
	const op = "load"
	if e == nil {
		return New(array, indices...)
	}
	if len(indices) == 0 || len(e.In) != len(indices) || e.Rows < 0 || e.Rows > len(indices) || array.Rank() != 1 {
		return fail(op, fmt.Errorf("%w: its blocks do not fit its %d indices", tensor.ErrShape, len(indices)))
	}
	legs := make([]Leg, len(indices))
	for k, i := range indices {
		legs[k] = Leg{i, e.In[k]}
	}
	s, err := structureOf(legs, e.Rows, e.Charge)
	if err != nil {
		return fail(op, err)
	}
	return ofBlocks(s.FromList(array), indices)
}
