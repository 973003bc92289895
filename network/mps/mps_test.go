package mps_test

import (
	"context"
	"errors"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/tensor"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func item(v *graph.Value) complex128 { return must(network.New(v).Item()) }

func near(t *testing.T, what string, got, want complex128, tolerance float64) {
	t.Helper()
	if !(cmplx.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// dense returns the whole state vector.
func dense(m *mps.MPS) *network.Tensor { return m.Network().Contract() }

func inner(a, b *network.Tensor) complex128 { return must(a.Conj().Mul(b).Item()) }

func same(t *testing.T, what string, got, want *network.Tensor, tolerance float64) {
	t.Helper()
	near(t, "the error of "+what, item(got.Sub(want).Norm()), 0, tolerance)
}

// mixedSites returns sites of sizes 2 and 3.
func mixedSites(n int) (sites []network.Index) {
	for j := range n {
		sites = append(sites, network.NewIndex(2+j%3/2))
	}
	return sites
}

func randomOperator(r *rand.Rand, d int) (op, adjoint mps.Operator) {
	for range d {
		op, adjoint = append(op, make([]complex128, d)), append(adjoint, make([]complex128, d))
	}
	for k := range d * d {
		op[k/d][k%d] = complex(r.NormFloat64(), r.NormFloat64()) / 2
		adjoint[k%d][k/d] = cmplx.Conj(op[k/d][k%d])
	}
	return op, adjoint
}

func act(op mps.Operator, site network.Index, psi *network.Tensor) *network.Tensor {
	return network.FromRowMajor(slices.Concat(op...), site.Prime(), site).Mul(psi).Unprime(site.Prime())
}

// randomSum returns a Hermitian sum whose terms span up to reach bonds, and how it acts
// on a whole vector.
func randomSum(r *rand.Rand, sites []network.Index, reach int) (*mps.Sum, func(*network.Tensor) *network.Tensor) {
	type placed struct {
		site int
		op   mps.Operator
	}
	var terms [][]placed
	var coefficients []complex128
	var sum mps.Sum
	add := func(c complex128, term []placed) {
		var factors []mps.SiteOperator
		for _, p := range term {
			factors = append(factors, p.op.On(p.site))
		}
		sum.Add(c, factors...)
		terms, coefficients = append(terms, term), append(coefficients, c)
	}
	for range 3 * len(sites) {
		var term, conjugate []placed
		first := r.IntN(len(sites))
		for range r.IntN(4) {
			j := min(first+r.IntN(reach+1), len(sites)-1)
			op, adjoint := randomOperator(r, sites[j].Dim())
			if spin := mps.Spin(sites[j].Dim()); r.IntN(2) == 0 {
				op, adjoint = spin.Y, spin.Y
			}
			term, conjugate = append(term, placed{j, op}), slices.Insert(conjugate, 0, placed{j, adjoint})
		}
		c := complex(r.NormFloat64(), r.NormFloat64()) / 2
		add(c, term)
		add(cmplx.Conj(c), conjugate)
	}
	return &sum, func(psi *network.Tensor) *network.Tensor {
		total := psi.Scale(0)
		for k, term := range terms {
			x := psi.ScaleComplex(coefficients[k])
			for _, p := range slices.Backward(term) {
				x = act(p.op, sites[p.site], x)
			}
			total = total.Add(x)
		}
		return total
	}
}

// matrix returns the whole operator, from the sites to their primes.
func matrix(o *mps.MPO) (h *network.Tensor, primed []network.Index) {
	for _, site := range o.Sites() {
		primed = append(primed, site.Prime())
	}
	return o.Network().Contract(), primed
}

func TestStatesAgainstVectors(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for n := 1; n <= 6; n++ {
		sites := mixedSites(n)
		vector := network.Random(tensor.Complex128, uint64(n), sites...)
		m, other := must(mps.FromTensor(vector, sites, linalg.Truncation{})), must(mps.Random(sites, tensor.Complex128, 3, 7))
		norm := inner(vector, vector)
		same(t, "FromTensor", dense(m), vector, 1e-12)
		near(t, "the norm of a random state", item(mps.Overlap(other, other)), 1, 1e-13)
		near(t, "an overlap", item(mps.Overlap(other, m)), inner(dense(other), vector), 1e-12)
		same(t, "Normalized", dense(must(m.Normalized())), vector.Scale(1/math.Sqrt(real(norm))), 1e-12)
		for j, site := range sites {
			// New forgets which cores are isometries.
			canonical := must(must(mps.New(sites, m.Cores())).Canonical(j))
			same(t, "a canonical form", dense(canonical), vector, 1e-12)
			near(t, "the norm of its center", cmplx.Pow(item(linalg.Norm(canonical.Cores()[j])), 2), norm, 1e-10)

			a, _ := randomOperator(r, site.Dim())
			b, _ := randomOperator(r, sites[n/2].Dim())
			near(t, "a correlation", must(canonical.Expect(a.On(j), b.On(n/2))), inner(vector, act(a, site, act(b, sites[n/2], vector)))/norm, 1e-12)
			if j < n-1 {
				var want complex128
				for s := range must(vector.SVD(linalg.Truncation{}, sites[:j+1]...).Spectrum.Value().Tensor()).Values() {
					p := complex(s.(float64)*s.(float64), 0) / norm
					want -= p * cmplx.Log(p)
				}
				near(t, "an entropy", complex(must(m.Entropy(j)), 0), want, 1e-12)
			}
		}
		small, discarded, err := m.Compress(linalg.Truncation{MaxRank: 2})
		miss := real(cmplx.Pow(item(dense(must(small, err)).Sub(vector).Norm()), 2) / norm)
		if slices.Max(append(small.BondDims(), 0)) > 2 || miss > discarded+1e-12 || miss < discarded/2 {
			t.Errorf("a state compressed to %v misses by %v, having discarded %v", small.BondDims(), miss, discarded)
		}

		path := filepath.Join(t.TempDir(), "state.npz")
		if err := m.Network().Save(t.Context(), path); err != nil {
			t.Fatal(err)
		}
		near(t, "the overlap with a saved state", item(mps.Overlap(must(mps.FromNetwork(must(network.Load(path)))), m)), norm, 1e-10)
	}
}

func TestSumsAgainstVectors(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for trial := range 18 {
		sites := mixedSites(1 + trial%6)
		sum, apply := randomSum(r, sites, 5)
		h, a, b := must(sum.MPO(sites)), must(mps.Random(sites, tensor.Float64, 3, 1)), must(mps.Random(sites, tensor.Complex128, 2, 2))
		want := apply(dense(a))
		whole, _ := matrix(h)
		same(t, "the whole operator", whole.Mul(dense(a)).Unprime(), want, 1e-12)
		same(t, "Apply", dense(must(h.Apply(a))), want, 1e-12)
		near(t, "Sandwich", item(mps.Sandwich(b, h, a)), inner(dense(b), want), 1e-12)
	}
}

func heisenberg(n, dim int) *mps.Sum {
	var sum mps.Sum
	for j := range n - 1 {
		for _, op := range []mps.Operator{mps.Spin(dim).X, mps.Spin(dim).Y, mps.Spin(dim).Z} {
			sum.Add(1, op.On(j), op.On(j+1))
		}
	}
	return &sum
}

func TestHeisenbergChain(t *testing.T) {
	if testing.Short() {
		t.Skip("the README's example has the same chain")
	}
	sites := mps.Sites(20, 2)
	h := must(heisenberg(20, 2).MPO(sites))
	if slices.Max(h.BondDims()) != 5 || h.Cores()[3].DType() != tensor.Float64 {
		t.Errorf("the operator has the bonds %v, in %v", h.BondDims(), h.Cores()[3].DType())
	}
	ground := must(mps.DMRG(t.Context(), h, must(mps.Product(sites, 0, 1)), mps.DMRGOptions{BondDims: []int{16, 32, 64, 64}}))
	near(t, "the energy", complex(ground.Energy, 0), -8.6824733343990, 1e-10)
	near(t, "the energy of the state", item(mps.Sandwich(ground.State, h, ground.State)), complex(ground.Energy, 0), 1e-12)

	// Two spins of 1 in a singlet have S·S = -2.
	sites = mps.Sites(2, 3)
	ground = must(mps.DMRG(t.Context(), must(heisenberg(2, 3).MPO(sites)), must(mps.Product(sites, 0, 2)), mps.DMRGOptions{BondDims: []int{3}}))
	near(t, "the energy of spin 1", complex(ground.Energy, 0), -2, 1e-13)
}

func TestDMRGAgainstDiagonalization(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for n := 2; n <= 6; n++ {
		sites := mixedSites(n)
		sum, _ := randomSum(r, sites, 3)
		h := must(sum.MPO(sites))
		whole, primed := matrix(h)
		var sweeps int
		got := must(mps.DMRG(t.Context(), h, must(mps.Random(sites, tensor.Float64, 4, 1)), mps.DMRGOptions{
			BondDims: slices.Repeat([]int{32}, 50), Vectors: 20, Tolerance: 1e-12, Progress: func(mps.Sweep) { sweeps++ },
		}))
		near(t, "the energy", complex(got.Energy, 0), item(whole.Eigh(linalg.Truncation{}, primed, sites).Spectrum.Value().Min()), 1e-9)
		if got.Number != sweeps || sweeps == 50 {
			t.Errorf("the result is of sweep %d, of %d", got.Number, sweeps)
		}
	}
}

// TestTEBDIsOfSecondOrder compares with the exponential of the whole Hamiltonian.
func TestTEBDIsOfSecondOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for n := 2; n <= 5; n++ {
		sites := mixedSites(n)
		sum, _ := randomSum(r, sites, 1)
		start := must(mps.Random(sites, tensor.Float64, 2, 1))
		h, primed := matrix(must(sum.MPO(sites)))
		for _, rate := range []complex128{-0.2i, -0.2} {
			want := h.ScaleComplex(rate).Expm(primed, sites).Mul(dense(start)).Unprime()
			var misses []float64
			for _, steps := range []int{10, 20} {
				end, _, err := mps.TEBD(t.Context(), sum, start, mps.TEBDOptions{TimeStep: 0.2 / float64(steps), Steps: steps, Imaginary: rate == -0.2})
				misses = append(misses, real(item(dense(must(end, err)).Sub(want.Scale(1/real(item(want.Norm())))).Norm())))
			}
			if ratio := misses[0] / misses[1]; misses[1] > 1e-3 || misses[0] > 1e-12 && math.Abs(ratio-4) > 0.05 {
				t.Errorf("on %d sites at the rate %v, the errors are %v", n, rate, misses)
			}
		}
	}
}

func TestProfile(t *testing.T) {
	got := must(must(mps.Product(mps.Sites(4, 3), 0, 1, 2)).Profile(mps.Spin(3).Z))
	if !slices.Equal(got, []complex128{1, 0, -1, 1}) {
		t.Errorf("the spins are %v", got)
	}
}

func TestEnergyHasAGradient(t *testing.T) {
	sites := mps.Sites(4, 2)
	h, m := must(heisenberg(4, 2).MPO(sites)), must(mps.Random(sites, tensor.Complex128, 4, 1))
	energy := func(cores ...*graph.Value) *graph.Value {
		m := must(must(mps.New(sites, cores)).Canonical(2))
		return mps.Sandwich(m, h, m).Div(mps.Overlap(m, m)).Real()
	}
	_, grads, err := ad.Jit(ad.ValueAndGrad(energy))(m.Cores()...)
	at := func(step float64) complex128 {
		cores := m.Cores()
		for j, g := range must(grads, err) {
			cores[j] = cores[j].Add(g.Scale(step))
		}
		return item(energy(cores...))
	}
	var want complex128
	for _, g := range grads {
		want += cmplx.Pow(item(linalg.Norm(g)), 2)
	}
	near(t, "the slope along the gradient", (at(1e-6)-at(-1e-6))/2e-6, want, 1e-7)
}

func TestCancellation(t *testing.T) {
	sites := mps.Sites(6, 2)
	sum, start := heisenberg(6, 2), must(mps.Product(sites, 0, 1))
	ctx, cancel := context.WithCancel(t.Context())
	last, err := mps.DMRG(ctx, must(sum.MPO(sites)), start, mps.DMRGOptions{BondDims: []int{4, 4, 4}, Progress: func(mps.Sweep) { cancel() }})
	if !errors.Is(err, context.Canceled) || last.Number != 1 || last.State == nil {
		t.Errorf("DMRG gave %v and %v", last, err)
	}
	ctx, cancel = context.WithCancel(t.Context())
	if _, _, err = mps.TEBD(ctx, sum, start, mps.TEBDOptions{TimeStep: 0.1, Steps: math.MaxInt, Progress: func(mps.Step) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("TEBD gave %v", err)
	}
}

func failure[T any](_ T, err error) error { return err }

func TestBadInput(t *testing.T) {
	sites, s := mps.Sites(3, 2), mps.Spin(2)
	m, h := must(mps.Product(sites, 0, 1)), must(heisenberg(3, 2).MPO(sites))
	sum := func(c complex128, factors ...mps.SiteOperator) (s *mps.Sum) {
		s = new(mps.Sum)
		s.Add(c, factors...)
		return s
	}
	dmrg := func(h *mps.MPO, m *mps.MPS, bonds ...int) error {
		return failure(mps.DMRG(t.Context(), h, m, mps.DMRGOptions{BondDims: bonds}))
	}
	tebd := func(h *mps.Sum, m *mps.MPS, step float64) error {
		_, _, err := mps.TEBD(t.Context(), h, m, mps.TEBDOptions{TimeStep: step, Steps: 1})
		return err
	}
	var unmade *mps.Sum
	unmade.Add(1)
	nothing := must(must(sum(1, s.Plus.On(0)).MPO(sites)).Apply(m))
	for _, c := range []struct {
		err  error
		want string
	}{
		{failure(mps.Product(nil, 0)), "no sites"},
		{failure(mps.Product(mps.Sites(2, 0), 0)), "positive size"},
		{failure(mps.Product([]network.Index{sites[0], sites[0]}, 0)), "repeated"},
		{failure(mps.Product(mps.Sites(math.MaxInt, 2), 0)), "from 1 to 1000000"},
		{failure(mps.Product(mps.Sites(1000, 1<<40), 0)), "not enough memory"},
		{failure(m.Profile(mps.Spin(math.MaxInt).Z)), "from 1 to 1024"},
		{failure(m.Profile(mps.Operator{{1, 0}, {0, cmplx.NaN()}})), "NaN"},
		{failure(sum(1).MPO(mps.Sites(2, 1<<30))), "not enough memory"},
		{failure(sum(1).MPO([]network.Index{sites[0], sites[0].Prime()})), "another site"},
		{tebd(sum(1), must(mps.Product(mps.Sites(2, 1024), 0)), 0.1), "not enough memory"},
		{failure(mps.DMRG(t.Context(), h, m, mps.DMRGOptions{BondDims: []int{2}, Tolerance: math.NaN()})), "Tolerance"},
		{failure(mps.Product(sites)), "0 basis states"},
		{failure(mps.Product(sites, 2)), "0 to 1, not 2"},
		{failure(mps.Random(sites, tensor.Float64, 0, 1)), "not positive"},
		{failure(mps.Random(mps.Sites(100, 2), tensor.Float64, math.MaxInt, 1)), "not enough memory"},
		{failure(mps.New(sites, m.Cores()[:2])), "2 cores for 3 sites"},
		{failure(mps.New(sites, h.Cores())), "core 0 is float64[1,2,2,5]"},
		{failure(mps.New(sites, make([]*graph.Value, 3))), "nil"},
		{failure(mps.FromTensor(dense(m), sites[:2], linalg.Truncation{})), "also has"},
		{failure(mps.FromNetwork(h.Network())), "one index"},
		{failure(m.Canonical(3)), "no site 3"},
		{failure(m.Entropy(2)), "no bond 2"},
		{failure(m.Expect(s.Z.On(-1))), "site -1"},
		{failure(m.Profile(mps.Spin(3).Z)), "2×2"},
		{failure(nothing.Expect(s.Z.On(0))), "norm 0"},
		{failure((*mps.MPS)(nil).Entropy(0)), "nil or zero"},
		{failure(new(mps.MPO).Apply(m)), "nil or zero"},
		{mps.Overlap(m, must(mps.Product(mps.Sites(3, 2), 0))).Err(), "sites differ"},
		{failure(sum(1, mps.Operator{{1, 0}, {0}}.On(0)).MPO(sites)), "in term 0"},
		{failure(sum(cmplx.NaN()).MPO(sites)), "coefficient"},
		{dmrg(h, m), "BondDims"},
		{dmrg(h, m, 4, 0), "BondDims"},
		{dmrg(h, nil, 4), "nil or zero"},
		{dmrg(must(sum(1, s.Plus.On(0), s.Minus.On(1)).MPO(sites)), m, 4), "not Hermitian"},
		{tebd(sum(1, s.Z.On(0), s.Z.On(2)), m, 0.1), "neighbors"},
		{tebd(unmade, m, 0.1), "nil"},
		{new(mps.MPS).Network().Contract().Err(), "nil or zero"},
		{tebd(heisenberg(3, 2), m, math.NaN()), "NaN"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("the error %q lacks %q", c.err, c.want)
		}
	}
}

func TestNormsOutOfRange(t *testing.T) {
	for _, scale := range []float32{0.7, 2} {
		core := graph.Eager(nil, must(tensor.FromColMajor([]float32{0.6 * scale, 0.8 * scale}, 1, 2, 1)))
		m := must(mps.New(mps.Sites(400, 2), slices.Repeat([]*graph.Value{core}, 400)))
		near(t, "the first spin", must(m.Expect(mps.Spin(2).Z.On(0))), -0.14, 1e-6)
	}
	for _, offset := range []complex128{-1e4, 1e4} {
		sum := heisenberg(2, 2)
		sum.Add(offset)
		end, _, err := mps.TEBD(t.Context(), sum, must(mps.Product(mps.Sites(2, 2), 0, 1)), mps.TEBDOptions{TimeStep: 1, Steps: 30, Imaginary: true})
		near(t, "the entropy of a singlet", complex(must(must(end, err).Entropy(0)), 0), math.Ln2, 1e-10)
	}
}
