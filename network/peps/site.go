package peps

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/symmetry"
)

// SiteIndex returns a new physical index for a kind of site, with a charge for each conserved quantity.
//
// The signs of fermions are carried by the first quantity whose odd states are the site's. If there
// is none, a last charge is added for them, "Parity" modulo 2.
func SiteIndex(site mps.Site) (network.Index, error) {
	counts := func(q mps.Quantity) bool {
		return q.Factor.Modulus%2 == 0 && slices.EqualFunc(q.Charges, site.Odd, func(n int, odd bool) bool { return odd == (n%2 != 0) })
	}
	if slices.Contains(site.Odd, true) && !slices.ContainsFunc(site.Conserved, counts) {
		parity := lists.Map(site.Odd, func(odd bool) int { return map[bool]int{true: 1}[odd] })
		site.Conserved = append(slices.Clip(site.Conserved), mps.Quantity{Factor: symmetry.Z(2, "Parity"), Charges: parity})
	}
	chain, err := mps.Chain(1, site)
	if err != nil {
		return network.Index{}, fmt.Errorf("peps: %w", err)
	}
	group := chain[0].Space().Group()
	if len(group) == 0 {
		return chain[0].WithTags("site"), nil
	}
	// A chain has Jordan-Wigner strings where a PEPS needs graded spaces.
	if slices.Contains(site.Odd, true) {
		count := site.Conserved[slices.IndexFunc(site.Conserved, counts)]
		group[slices.IndexFunc(group, func(f symmetry.Factor) bool { return f.Name == count.Factor.Name })].Fermionic = true
	}
	space, err := symmetry.NewSpace(group, chain[0].Space().Sectors()...)
	if err != nil {
		return network.Index{}, fmt.Errorf("peps: %w", err)
	}
	return network.NewSymmetricIndex(space, "site"), nil
}

// An operator acts on some points. The indices of its rows are the primed physical ones.
type operator struct {
	*network.Tensor
	at []Point
	// conserving says that no part of it was left out for changing a charge.
	conserving bool
	hermitian  bool
}

// operator returns the part of a sum on the sites 0, 1, ... that conserves the charges, on the given points.
func (s *State) operator(sum mps.Sum, at []Point) (operator, error) {
	if _, err := windowOf(at); err != nil {
		return operator{}, err
	}
	site := s.site
	site.Conserved = nil
	chain, err := mps.Chain(len(at), site)
	if err != nil {
		return operator{}, err
	}
	mpo, err := sum.MPO(chain)
	if err != nil {
		return operator{}, err
	}
	// The product of the cores is the matrix in Fock space.
	var rows, cols []network.Leg
	bond := network.NewIndex(1)
	matrix := network.FromRowMajor([]float64{1}, bond)
	for j, core := range mpo.Cores() {
		size, _ := core.Dim(3).Int()
		i, next := s.physical(at[j]), network.NewIndex(size)
		matrix, bond = matrix.Mul(network.New(core, bond, i.Prime(), i, next)), next
		rows, cols = append(rows, i.Prime().Out()), slices.Insert(cols, 0, i.In())
	}
	matrix = matrix.At(bond, 0)
	legs := append(rows, cols...)
	allowed := matrix.Map(func(v *graph.Value) *graph.Value {
		return v.Mul(ones(network.Zeros(v.DType(), nil, legs...)).Dense().Value(matrix.Indices()...).Abs())
	})
	adjoint := matrix.Conj().Relabel(func(i network.Index) network.Index { return i.WithLevel(i.Level() ^ 1) })
	negligible := 1e-13 * norm(matrix)
	op := operator{allowed.Symmetric(nil, legs...), at, norm(matrix.Sub(allowed)) <= negligible, norm(matrix.Sub(adjoint)) <= negligible}
	return op, op.Err()
}

// spread returns the norm of an operator less its constant part, which changes no state.
func (s *State) spread(op operator) float64 {
	one := network.Contract(lists.Map(lists.Map(op.at, s.physical), func(i network.Index) *network.Tensor {
		return normalized(network.Identity(op.Stored().DType(), i.Prime(), i))
	})...)
	// Rounding errors leave a gradient in proportion to the whole.
	return max(norm(op.Sub(times(one, one.Inner(op.Tensor)))), 1e-9*norm(op.Tensor))
}

// relocated returns the operator on other points.
func (s *State) relocated(op operator, at []Point) operator {
	var pairs []network.Index
	for k, p := range at {
		from, to := s.physical(op.at[k]), s.physical(p)
		pairs = append(pairs, from, to, from.Prime(), to.Prime())
	}
	op.Tensor, op.at = renamed(op.Tensor, pairs...), at
	return op
}
