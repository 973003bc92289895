package mps

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

// A Site is a kind of site: its basis, its operators, and what a Hamiltonian on it conserves.
// [SpinSite], [FermionSite], [ElectronSite] and [BosonSite] fill one in, and you can add to it or write your own.
type Site struct {
	// States names the basis states, in order.
	States []string
	// Operators has the operators by name.
	Operators map[string]Operator
	// Odd, if not nil, says which states have an odd number of fermions. An operator that changes
	// that anticommutes with those on other sites that do.
	Odd []bool
	// Conserved has the quantities that the tensors conserve. With none, they are dense.
	Conserved []Quantity

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// A Quantity is a conserved charge, with its value in each basis state.
type Quantity struct {
	Factor  symmetry.Factor
	Charges []int
}

// Op returns the named operator on site j. Whatever takes it fails if there is no such name.
func (s Site) Op(name string, j int) SiteOperator {
	op, known := s.Operators[name]
	f := op.On(j)
	if f.name, f.parity = name, parityOf(s.Odd); !known {
		f.err = fmt.Errorf("%w: the site has no operator %q, only %s", tensor.ErrIndex, name, strings.Join(slices.Sorted(maps.Keys(s.Operators)), ", "))
	}
	return f
}

// State returns the position of the named state in the basis, as [Product] takes it, or -1.
func (s Site) State(name string) int { return slices.Index(s.States, name) }

// Product is the function [Product] for states that are given by name.
func (s Site) Product(sites []network.Index, names ...string) (*MPS, error) {
	states := lists.Map(names, s.State)
	if k := slices.Index(states, -1); k >= 0 {
		return nil, fmt.Errorf("mps: %w: the site has no state %q, only %s", tensor.ErrIndex, names[k], strings.Join(s.States, ", "))
	}
	return Product(sites, states...)
}

// parityTag starts the tag that says which states of an index are odd, with a digit for each.
const parityTag = "odd="

func parityOf(odd []bool) string {
	if !slices.Contains(odd, true) {
		return ""
	}
	return string(lists.Map(odd, func(odd bool) byte { return map[bool]byte{false: '0', true: '1'}[odd] }))
}

// Chain is like [Sites] for the given kinds of site, which repeat. They conserve together every
// quantity that any of them does, and those of one name add up. A fermionic site has a tag such
// as "odd=0110", from which the signs follow.
func Chain(n int, kinds ...Site) ([]network.Index, error) {
	if n < 1 || n > maxSites || len(kinds) == 0 {
		return nil, fmt.Errorf("mps: %w: a chain needs a kind of site and from 1 to %d sites, not %d and %d", tensor.ErrShape, maxSites, len(kinds), n)
	}
	var group symmetry.Group
	for _, kind := range kinds {
		for _, q := range kind.Conserved {
			if !slices.Contains(group, q.Factor) {
				group = append(group, q.Factor)
			}
		}
	}
	patterns := make([]network.Index, len(kinds))
	for k, kind := range kinds {
		var err error
		if patterns[k], err = kind.index(group); err != nil {
			return nil, fmt.Errorf("mps: %w", err)
		}
	}
	sites := make([]network.Index, n)
	for j := range sites {
		pattern := patterns[j%len(patterns)]
		sites[j] = pattern.Similar().WithTags(append(pattern.Tags(), fmt.Sprint("site,n=", j))...)
	}
	return sites, checkSites(sites)
}

func (s Site) index(group symmetry.Group) (i network.Index, err error) {
	dim := len(s.States)
	if dim == 0 || s.Odd != nil && len(s.Odd) != dim || slices.ContainsFunc(s.Conserved, func(q Quantity) bool { return len(q.Charges) != dim }) {
		return i, fmt.Errorf("%w: a Site needs States, and as many entries in Odd and in each list of Charges", tensor.ErrShape)
	}
	var tag string
	if parity := parityOf(s.Odd); parity != "" {
		tag = parityTag + parity
	}
	if len(group) == 0 {
		return network.NewIndex(dim, tag), nil
	}
	charges := make([]symmetry.Charge, dim)
	for state := range charges {
		charges[state] = make(symmetry.Charge, len(group))
		for _, q := range s.Conserved {
			charges[state][slices.Index(group, q.Factor)] += q.Charges[state]
		}
	}
	space, err := symmetry.FromCharges(group, charges...)
	return network.NewSymmetricIndex(space, tag), err
}

// A basis is what the index of a site says of its states.
type basis struct {
	dim     int
	parity  string // as in its tag, or empty
	group   *abelian.Group
	charges []abelian.Charge
}

var noGroup abelian.Group

func spaceOf(i network.Index) *abelian.Space { return (*abelian.Space)(i.Space()) }

func basisOf(site network.Index) basis {
	b := basis{dim: site.Dim(), group: &noGroup, charges: chargesOf(site)}
	if space := spaceOf(site); space != nil {
		b.group = space.Group()
	}
	for _, tag := range site.Tags() {
		if parity, found := strings.CutPrefix(tag, parityTag); found && len(parity) == b.dim {
			b.parity = parity
		}
	}
	return b
}

// chargesOf returns the charge of each position, which is zero if there are no sectors.
func chargesOf(i network.Index) []abelian.Charge {
	space := spaceOf(i)
	if space == nil {
		return make([]abelian.Charge, i.Dim())
	}
	charges := make([]abelian.Charge, 0, i.Dim())
	for _, sector := range space.Sectors() {
		for range sector.Dim {
			charges = append(charges, sector.Charge)
		}
	}
	return charges
}

func (b basis) isOdd(state int) bool { return b.parity != "" && b.parity[state] == '1' }

// string returns the site's factor of a Jordan-Wigner string.
func (b basis) string() Operator {
	op := identity(b.dim)
	for k := range op {
		if b.isOdd(k) {
			op[k][k] = -1
		}
	}
	return op
}
