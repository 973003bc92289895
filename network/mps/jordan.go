package mps

import (
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/network"
)

// The operator of a sum is in Jordan form: its initial state leads only to itself by the identity
// and is reached from no other, and its final state is the mirror image. Between isometries, the
// left environment is then the identity in the initial state, and the right one in the final state.
// So an effective operator is the sum of three cheaper ones: the terms that end by the first site, those
// that begin after it, and those that cross the bond.

// A pattern says which states of the two bonds of a core it joins, by rows.
type pattern [][]bool

// jordanForm holds the parts of an operator's cores that those sums need.
type jordanForm struct {
	*MPO
	patterns []pattern
	parts    map[[2]int][]part // by the first site and their number
}

// A part is one term of an effective operator.
type part struct {
	// left and right select the states of an environment that it needs. They are nil if that is the identity.
	left, right *network.Tensor
	cores       []*network.Tensor
	// joined says that the environment, of which there is one, is to be multiplied into the core at once.
	joined bool
}

// newJordanForm returns nil if o is not in that form.
func newJordanForm(o *MPO) *jordanForm {
	n := len(o.sites)
	f := &jordanForm{MPO: o, parts: map[[2]int][]part{}}
	if n < 2 || slices.Min(o.bondDims()) < firstPartial {
		return nil
	}
	for j := range o.cores {
		elements, err := graph.RowMajor[complex128](o.value(j, operatorLegs).Transpose(0, 3, 1, 2))
		if err != nil {
			return nil
		}
		d, width := o.sites[j].Dim(), o.bonds[j+1].Dim()
		one := slices.Concat(identity(d)...)
		p := make(pattern, o.bonds[j].Dim())
		for k, op := range slices.Collect(slices.Chunk(elements, d*d)) {
			from, to := k/width, k%width
			used := slices.ContainsFunc(op, func(x complex128) bool { return x != 0 })
			if p[from] = append(p[from], used); j == n-1 {
				to = final
			}
			// Until some term has ended, the final state may have been cut off.
			stays := from == to && (from == initial || from == final && (used || slices.ContainsFunc(f.patterns[j-1], func(row []bool) bool { return row[final] })))
			if stays && !slices.Equal(op, one) || used && from != to && (to == initial || from == final) {
				return nil
			}
		}
		f.patterns = append(f.patterns, p)
	}
	return f
}

// finalState returns the position of the final state on the bond before a site.
func (f *jordanForm) finalState(bond int) int { return min(final, f.bonds[bond].Dim()-1) }

// partialStates returns the positions of the others on an inner bond.
func (f *jordanForm) partialStates(bond int) []int {
	return ints.Range(f.bonds[bond].Dim())[firstPartial:]
}

// selector returns the matrix that takes the given positions of a bond to a new one.
func selector(bond network.Index, positions []int) (s *network.Tensor, selected network.Index) {
	selected = bondWith(bond, lists.At(chargesOf(bond), positions)...)
	elements := make([]float32, len(positions)*bond.Dim())
	for k, position := range positions {
		elements[k*bond.Dim()+position] = 1
	}
	return network.FromRowMajor(elements, selected, bond).Symmetric(nil, selected.Out(), bond.In()), selected
}

// leftHalf returns core j with only the given states on its right, and the selector of its left environment.
func (f *jordanForm) leftHalf(j int, states []int) (left, core *network.Tensor) {
	var needed []int
	for from, row := range f.patterns[j] {
		if slices.Contains(lists.At(row, states), true) {
			needed = append(needed, from)
		}
	}
	if len(needed) == 0 || slices.Equal(needed, []int{initial}) {
		return nil, f.cores[j].At(f.bonds[j], initial)
	}
	s, _ := selector(f.bonds[j], needed)
	return s.Conj(), s.Mul(f.cores[j])
}

// rightHalf is the mirror image of leftHalf.
func (f *jordanForm) rightHalf(j int, states []int) (core, right *network.Tensor) {
	var needed []int
	for to := range f.bonds[j+1].Dim() {
		if slices.ContainsFunc(states, func(from int) bool { return f.patterns[j][from][to] }) {
			needed = append(needed, to)
		}
	}
	if last := f.finalState(j + 1); len(needed) == 0 || slices.Equal(needed, []int{last}) {
		return f.cores[j].At(f.bonds[j+1], last), nil
	}
	s, _ := selector(f.bonds[j+1], needed)
	return f.cores[j].Mul(s.Conj()), s
}

// ending returns the terms that end by site j, and beginning those that begin from it on.
func (f *jordanForm) ending(j int) part {
	last := f.finalState(j + 1)
	left, core := f.leftHalf(j, []int{last})
	return f.oneSided(j, part{left: left, cores: []*network.Tensor{core.At(f.bonds[j+1], last)}}, left)
}

func (f *jordanForm) beginning(j int) part {
	core, right := f.rightHalf(j, []int{initial})
	return f.oneSided(j, part{right: right, cores: []*network.Tensor{core.At(f.bonds[j], initial)}}, right)
}

// oneSided joins the environment to the core if that takes fewer multiplications than to apply them in turn.
func (f *jordanForm) oneSided(j int, p part, s *network.Tensor) part {
	p.joined = s != nil && f.sites[j].Dim() <= 2*s.Common(p.cores[0])[0].Dim()
	return p
}

func (f *jordanForm) partsOf(first, sites int) []part {
	key := [2]int{first, sites}
	if parts, known := f.parts[key]; known {
		return parts
	}
	parts, bond := []part{f.ending(first)}, f.bonds[first+1]
	switch {
	case sites == 1 && first < len(f.sites)-1:
		states := slices.Insert(f.partialStates(first+1), 0, initial)
		s, _ := selector(bond, states)
		left, core := f.leftHalf(first, states)
		parts = append(parts, part{left: left, right: s, cores: []*network.Tensor{core.Mul(s.Conj())}})
	case sites == 2:
		parts = append(parts, f.beginning(first+1))
		if states := f.partialStates(first + 1); len(states) > 0 {
			s, _ := selector(bond, states)
			left, a := f.leftHalf(first, states)
			b, right := f.rightHalf(first+1, states)
			parts = append(parts, part{left: left, right: right, cores: mergeIfSmall(a.Mul(s.Conj()), s.Mul(b))})
		}
	}
	f.parts[key] = parts
	return parts
}

// mergeIfSmall returns two cores as one, unless that has many more elements than they.
func mergeIfSmall(a, b *network.Tensor) []*network.Tensor {
	size := func(t *network.Tensor) float64 {
		n := 1.0
		for _, i := range t.Indices() {
			n *= float64(i.Dim())
		}
		return n
	}
	between := float64(a.Common(b)[0].Dim())
	if size(a)*size(b)/(between*between) > max(1024, 16*(size(a)+size(b))) {
		return []*network.Tensor{a, b}
	}
	return []*network.Tensor{a.Mul(b)}
}

// effective returns the operator on one or two sites, from the environments of a state that is canonical about them.
func (f *jordanForm) effective(first, sites int, left, right *network.Tensor) *Effective {
	parts := f.partsOf(first, sites)
	return &Effective{terms: sideBySide(left, len(parts), func(k int) []*network.Tensor {
		p := parts[k]
		factors := slices.Clone(p.cores)
		if p.left != nil {
			factors = slices.Insert(factors, 0, p.left)
		}
		if p.right != nil {
			factors = append(factors, p.right)
		}
		switch {
		case p.joined && p.left != nil:
			factors = []*network.Tensor{network.Contract(factors...).Mul(left)}
		case p.joined:
			factors = []*network.Tensor{network.Contract(factors...).Mul(right)}
		default:
			if p.left != nil {
				factors[0] = left.Mul(p.left)
			}
			if p.right != nil {
				factors[len(factors)-1] = right.Mul(p.right)
			}
		}
		return factors
	})}
}

// hasDistantTerms reports whether a term may pass through a site.
func (s *Sweeper) hasDistantTerms() bool {
	f := s.jordan
	return f == nil || slices.ContainsFunc(f.patterns[1:len(f.patterns)-1], func(p pattern) bool {
		return slices.ContainsFunc(p[firstPartial:], func(row []bool) bool { return slices.Contains(row[firstPartial:], true) })
	})
}
