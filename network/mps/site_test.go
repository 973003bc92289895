package mps_test

import (
	"errors"
	"fmt"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

// A model is a sum of named operators, which can also act on a whole vector with its strings written out.
type model struct {
	kinds []mps.Site
	sites []network.Index
	sum   mps.Sum
	terms []namedTerm
}

type namedTerm struct {
	coefficient complex128
	factors     []named
}

type named struct {
	name string
	site int
}

func newModel(n int, kinds ...mps.Site) *model {
	return &model{kinds: kinds, sites: must(mps.Chain(n, kinds...))}
}

func (m *model) kind(j int) mps.Site { return m.kinds[j%len(m.kinds)] }

func (m *model) ops(factors ...named) (ops []mps.SiteOperator) {
	for _, f := range factors {
		ops = append(ops, m.kind(f.site).Op(f.name, f.site))
	}
	return ops
}

func (m *model) add(c complex128, factors ...named) {
	m.sum.Add(c, m.ops(factors...)...)
	m.terms = append(m.terms, namedTerm{c, factors})
}

// hop adds a term that moves a particle, and its conjugate.
func (m *model) hop(c complex128, create, annihilate string, i, j int) {
	m.sum.AddWithConjugate(c, m.ops(named{create, i}, named{annihilate, j})...)
	m.terms = append(m.terms, namedTerm{c, []named{{create, i}, {annihilate, j}}}, namedTerm{cmplx.Conj(c), []named{{create, j}, {annihilate, i}}})
}

// act applies operators to a dense vector. Those whose names start with C are fermionic.
func (m *model) act(psi *network.Tensor, factors ...named) *network.Tensor {
	for _, f := range slices.Backward(factors) {
		psi = act(m.kind(f.site).Operators[f.name], m.sites[f.site], psi)
		for j := 0; j < f.site && f.name[0] == 'C'; j++ {
			if odd := m.kind(j).Odd; odd != nil {
				signs := make([]float64, len(odd))
				for k := range signs {
					signs[k] = map[bool]float64{false: 1, true: -1}[odd[k]]
				}
				psi = psi.Weight(network.FromRowMajor(signs, m.sites[j]))
			}
		}
	}
	return psi
}

func (m *model) apply(psi *network.Tensor) *network.Tensor {
	total := psi.Scale(0)
	for _, t := range m.terms {
		x := m.act(psi, t.factors...)
		if imag(t.coefficient) == 0 {
			total = total.Add(x.Scale(real(t.coefficient)))
		} else {
			total = total.Add(x.ScaleComplex(t.coefficient))
		}
	}
	return total
}

func (m *model) mpo() *mps.MPO { return must(m.sum.MPO(m.sites)) }

// random returns a complex state in the sector of a product state.
func (m *model) random(bond int, seed uint64, states ...int) *mps.MPS {
	return must(must(must(mps.Product(m.sites, states...)).Scale(1i)).Randomized(bond, seed))
}

func vector(m *mps.MPS) *network.Tensor { return dense(m).Dense() }

// kondo has electrons that hop over any distance, and spins between them.
func kondo(n int, conserve bool) *model {
	electron, spin := must(mps.ElectronSite()), must(mps.SpinSite(0.5))
	if conserve {
		electron, spin = must(mps.ElectronSite("N", "Sz")), must(mps.SpinSite(0.5, "Sz"))
	}
	m, r := newModel(n, electron, spin), rand.New(rand.NewPCG(1, 1))
	for i := 0; i < n; i += 2 {
		m.add(2, named{"Nup", i}, named{"Ndn", i})
		for j := i + 2; j < n; j += 2 {
			m.hop(complex(r.NormFloat64(), r.NormFloat64()), "Cdagup", "Cup", j, i)
			m.hop(-1, "Cdagdn", "Cdn", i, j)
		}
		for _, name := range []string{"Sx", "Sy", "Sz"} {
			m.add(0.7, named{name, i}, named{name, max(i-1, 1)})
		}
	}
	m.add(0.3, named{"Cdagup", n - 1}, named{"Cdagdn", 0}, named{"Cup", 0}, named{"Cdn", n - 1})
	m.add(0.3, named{"Cdagdn", n - 1}, named{"Cdagup", 0}, named{"Cdn", 0}, named{"Cup", n - 1})
	return m
}

func bothWays(t *testing.T, test func(t *testing.T, conserve bool)) {
	t.Helper()
	t.Run("dense", func(t *testing.T) { test(t, false) })
	t.Run("symmetric", func(t *testing.T) { test(t, true) })
}

func TestSiteOperatorsObeyTheirAlgebra(t *testing.T) {
	matrix := func(op mps.Operator) *network.Tensor {
		return network.New(graph.FromRowMajor(slices.Concat(op...), len(op)*len(op)).Abs().Sum())
	}
	is := func(what string, got, want mps.Operator) {
		same(t, what, matrix(got.Add(want.Scale(-1))), matrix(want.Scale(0)), 1e-13)
	}
	bracket := func(a, b mps.Operator, sign complex128) mps.Operator { return a.Mul(b).Add(b.Mul(a).Scale(sign)) }
	e := must(mps.ElectronSite()).Operators
	is("{up, up†}", bracket(e["Cup"], e["Cdagup"], 1), e["Id"])
	is("{down, down†}", bracket(e["Cdn"], e["Cdagdn"], 1), e["Id"])
	is("{up, down†}", bracket(e["Cup"], e["Cdagdn"], 1), e["Id"].Scale(0))
	is("{up, down}", bracket(e["Cup"], e["Cdn"], 1), e["Id"].Scale(0))
	near(t, "the sign of the full state", e["Cdagup"].Mul(e["Cdagdn"])[3][0], 1, 0)
	for _, s := range []map[string]mps.Operator{e, must(mps.SpinSite(1.5)).Operators} {
		is("[Sx, Sy]", bracket(s["Sx"], s["Sy"], -1), s["Sz"].Scale(1i))
	}
	b := must(mps.BosonSite(4)).Operators
	is("b†b", b["Bdag"].Mul(b["B"]), b["N"])
	if got := must(mps.SpinSite(2)).States; !slices.Equal(got, []string{"up", "1", "zero", "-1", "down"}) {
		t.Errorf("the states of a spin 2 are %v", got)
	}
}

func TestFermionicSumsAgainstStrings(t *testing.T) {
	bothWays(t, func(t *testing.T, conserve bool) {
		m := kondo(5, conserve)
		psi := m.random(6, 1, 1, 0, 3, 1, 2)
		if symmetric := psi.Tensor(2).IsSymmetric(); symmetric != conserve || conserve && !slices.Equal(psi.Charge(), symmetry.Charge{4, 0}) {
			t.Errorf("that the state is symmetric is %v, and its charge is %v", symmetric, psi.Charge())
		}
		want := m.apply(vector(psi))
		same(t, "the image", vector(must(m.mpo().Apply(psi))), want, 1e-12)
		energy := inner(vector(psi), want)
		near(t, "the energy", item(mps.Sandwich(psi, m.mpo(), psi)), energy, 1e-12)
		near(t, "the variance", complex(must(psi.Variance(m.mpo())), 0), inner(want, want)-energy*energy, 1e-11)

		var square mps.Sum
		square.AddProduct(2, m.sum, m.sum)
		near(t, "twice the square", item(mps.Sandwich(psi, must(square.MPO(m.sites)), psi)), 2*inner(want, want), 1e-10)

		// This sum is odd, and adds a charge.
		create := &model{kinds: m.kinds, sites: m.sites}
		create.add(1, named{"Cdagup", 4})
		create.add(2i, named{"Cdagup", 2}, named{"Sz", 1})
		more := must(create.mpo().Apply(psi))
		same(t, "a state with one more electron", vector(more), create.apply(vector(psi)), 1e-12)
		near(t, "its overlap", item(mps.Overlap(more, psi)), inner(vector(more), vector(psi)), 1e-12)

		for _, cut := range []int{0, 3} {
			image, discarded, err := m.mpo().ApplyTruncated(t.Context(), psi, linalg.Truncation{MaxRank: cut})
			miss := vector(must(image, err)).Sub(want)
			near(t, "the discarded weight", complex(discarded, 0), inner(miss, miss)/inner(want, want), 1e-12)
			if bond := slices.Max(image.BondDims()); cut > 0 && (bond > cut || discarded < 1e-4) || cut == 0 && discarded > 1e-13 {
				t.Errorf("under the limit %d, the bond is %d and the discarded weight %v", cut, bond, discarded)
			}
		}

		other := m.random(3, 2, 1, 0, 3, 1, 2)
		same(t, "a sum of states", vector(must(psi.Add(must(other.Scale(2i))))), vector(psi).Add(vector(other).ScaleComplex(2i)), 1e-12)
		same(t, "a state from its cores", vector(must(mps.New(m.sites, psi.Cores()))), vector(psi), 1e-13)
		same(t, "a state from its network", vector(must(mps.FromNetwork(psi.Network()))), vector(psi), 1e-13)
		same(t, "a state from its tensor", vector(must(mps.FromTensor(dense(psi), m.sites, linalg.Truncation{}))), vector(psi), 1e-12)
	})
}

func TestMeasurementsAgainstStrings(t *testing.T) {
	bothWays(t, func(t *testing.T, conserve bool) {
		site := must(mps.ElectronSite(map[bool][]string{true: {"N", "Sz"}}[conserve]...))
		site.Operators["Cx"] = site.Operators["Cup"].Add(site.Operators["Cdagup"])
		m := newModel(4, site)
		psi := must(m.random(7, 3, 1, 2, 3, 0).Scale(3))
		v := vector(psi).Scale(1.0 / 3)
		for _, factors := range [][]named{
			{{"Cdn", 3}, {"Cdagup", 0}, {"Cup", 2}, {"Cdagdn", 1}}, {{"Sx", 0}, {"Sy", 1}, {"Sx", 2}, {"Sx", 3}}, {{"Cup", 2}}, {{"Cx", 3}, {"N", 1}, {"Cx", 0}}, {},
		} {
			near(t, fmt.Sprint(factors), must(psi.Expect(m.ops(factors...)...)), inner(v, m.act(v, factors...)), 1e-12)
		}
		for _, pair := range [][2]string{{"Cdagup", "Cup"}, {"Cx", "Cx"}, {"Sx", "Sy"}, {"N", "Sz"}, {"Cup", "Cdn"}, {"N", "Cup"}} {
			for i, row := range must(psi.Correlations(site.Operators[pair[0]], site.Operators[pair[1]])) {
				for j, got := range row {
					near(t, fmt.Sprint(pair, " on ", i, j), got, inner(v, m.act(v, named{pair[0], i}, named{pair[1], j})), 1e-12)
				}
			}
		}
		for bond, s := range must(psi.Spectra()) {
			want := must(graph.RowMajor[float64](v.SVD(linalg.Truncation{MaxRank: len(s.Values)}, m.sites[:bond+1]...).Spectrum.Value()))
			var count, wantCount complex128
			for k, x := range s.Values {
				if near(t, "a Schmidt value", complex(x, 0), complex(want[k], 0), 1e-12); conserve {
					count += complex(x*x*float64(s.Charges[k][0]), 0)
				}
			}
			for j := 0; j <= bond && conserve; j++ {
				wantCount += inner(v, m.act(v, named{"N", j}))
			}
			near(t, "the electrons on the left", count, wantCount, 1e-12)
		}

		const samples = 20_000
		counts := make([]float64, 256)
		for _, s := range must(psi.Sample(t.Context(), samples, 1)) {
			counts[64*s[0]+16*s[1]+4*s[2]+s[3]]++
		}
		var chiSquared, outcomes float64
		for k, x := range must(graph.RowMajor[complex128](v.Value(m.sites...))) {
			if mean := samples * real(x*cmplx.Conj(x)); mean > 1e-9 {
				chiSquared, outcomes = chiSquared+(counts[k]-mean)*(counts[k]-mean)/mean, outcomes+1
			} else if counts[k] > 0 {
				t.Errorf("the outcome %d has no probability, and came %v times", k, counts[k])
			}
		}
		if chiSquared > 1.6*outcomes || outcomes < 30 {
			t.Errorf("χ² is %v for %v outcomes", chiSquared, outcomes)
		}
	})
}

// An operator that is part even and part odd anticommutes only in its odd part.
func TestOperatorsOfMixedParity(t *testing.T) {
	site := must(mps.FermionSite())
	m := newModel(3, site)
	psi := m.random(2, 1, 0)
	v, mixed := vector(psi), site.Operators["C"].Add(site.Operators["N"])
	var want complex128
	for k := range 4 {
		want += inner(v, m.act(v, named{[]string{"C", "N"}[k%2], 2}, named{[]string{"C", "N"}[k/2], 0}))
	}
	near(t, "the product", must(psi.Expect(mixed.On(2), mixed.On(0))), want, 1e-13)
	near(t, "the correlation", must(psi.Correlations(mixed, mixed))[2][0], want, 1e-13)
}

func TestSymmetricOperatorsAreSmall(t *testing.T) {
	m := newModel(24, must(mps.SpinSite(0.5, "Sz")))
	bonds := 0
	for i, j := range generate.CylinderBonds(4, 6) {
		for _, name := range []string{"Sx", "Sy", "Sz"} {
			m.add(1, named{name, i}, named{name, j})
		}
		bonds++
	}
	h := m.mpo()
	if sectors := h.Bond(11).Space().Sectors(); bonds != 24+20 || slices.Max(h.BondDims()) != 2+3*4 || len(sectors) != 3 || h.Tensor(0).Stored().DType() != tensor.Float64 {
		t.Errorf("%d bonds gave the sizes %v and the sectors %v", bonds, h.BondDims(), sectors)
	}
}

func TestSitesExplainTheirErrors(t *testing.T) {
	spin, fermion := must(mps.SpinSite(0.5, "Sz")), must(mps.FermionSite())
	spins, modes := must(mps.Chain(4, spin)), must(mps.Chain(4, fermion))
	of := func(sites []network.Index, terms ...[]mps.SiteOperator) error {
		var sum mps.Sum
		for _, factors := range terms {
			sum.Add(0.5, factors...)
		}
		_, err := sum.MPO(sites)
		return err
	}
	type ops = []mps.SiteOperator
	up := must(spin.Product(spins, "up"))
	var raise mps.Sum
	raise.Add(1, spin.Op("S+", 0))
	for want, err := range map[string]error{
		"term 1, 0.5 Sx[2], breaks the symmetry: it adds the charge Sz=2": of(spins, ops{spin.Op("Sz", 0)}, ops{spin.Op("Sx", 2)}),
		"0.5 Sx[0] Sx[1], breaks":                  of(spins, ops{spin.Op("Sx", 0), spin.Op("Sx", 1)}),
		"term 0, 0.5 C[1], has an odd number":      of(modes, ops{fermion.Op("C", 1)}, ops{fermion.Op("N", 1)}),
		"make the sites with Chain, from its Site": of(mps.Sites(4, 2), ops{fermion.Op("Cdag", 0), fermion.Op("C", 2)}),
		`no operator "Sp", only Id, S+, S-`:        of(spins, ops{spin.Op("Sp", 0)}),
		`no state "dn", only up, down`:             second(spin.Product(spins, "dn")),
		`cannot conserve "Sz"`:                     second(mps.FermionSite("Sz")),
		"a multiple of 0.5":                        second(mps.SpinSite(0.3)),
		"call Randomized":                          second(mps.Random(spins, tensor.Float64, 2, 1)),
		"the charges [4] and [0]":                  second(up.Add(must(mps.Product(spins, 0, 1)))),
		"does not conserve what site 0 does":       second(mps.Product([]network.Index{spins[0], modes[0]}, 0)),
		"in place of Sz=0":                         second(mps.New(spins[:1], []*graph.Value{graph.FromRowMajor([]float64{1, 1}, 1, 2, 1)})),
		"the Hamiltonian adds the charge Sz=2":     second(mps.TDVP(t.Context(), must(raise.MPO(spins)), up, mps.TDVPOptions{})),
		"changes the charge or the parity":         second(mps.Trotter(t.Context(), &raise, up, mps.TEBDOptions{})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(want, "breaks") && !errors.Is(err, network.ErrSymmetry) {
			t.Errorf("the error is %v, want one with %q", err, want)
		}
	}
}

func second[T any](_ T, err error) error { return err }
