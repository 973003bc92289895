package network_test

import (
	"fmt"
	"math/bits"
	"slices"
	"testing"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

// A fock is a state of fermionic modes, by the set of those that are occupied.
type fock map[uint]complex128

// flip applies the Jordan-Wigner matrix that creates a fermion, or the one that annihilates it.
func (f fock) flip(mode int, create bool) fock {
	image := fock{}
	for set, x := range f {
		if occupied := set>>mode&1 == 1; occupied != create {
			image[set^1<<mode] = x * complex(float64(1-2*(bits.OnesCount(set&(1<<mode-1))%2)), 0)
		}
	}
	return image
}

func (f fock) add(g fock, factor complex128) {
	for set, x := range g {
		f[set] += factor * x
	}
}

// modes gives each leg modes of its own. Bit k of a position is the occupation of its mode k.
type modes map[network.Leg][]int

func (m modes) of(l network.Leg) []int {
	if m[l] == nil {
		first := 2 * len(m)
		m[l] = []int{first, first + 1}[:l.Index.Dim()/2]
	}
	return m[l]
}

// create applies the tensor as a polynomial in creation operators. A bra has its own in reverse.
func (m modes) create(t *network.Tensor, state fock) fock {
	sum := fock{}
	for flat, x := range must(graph.RowMajor[complex128](t.Dense().Value())) {
		if x == 0 {
			continue
		}
		term := state
		for _, l := range slices.Backward(t.Legs()) {
			own := m.of(l)
			for k := range own {
				if !l.In {
					k = len(own) - 1 - k
				}
				if flat%l.Index.Dim()>>k&1 == 1 {
					term = term.flip(own[k], true)
				}
			}
			flat /= l.Index.Dim()
		}
		sum.add(term, x)
	}
	return sum
}

// contract multiplies the polynomials, and then projects each mode of a bra and its ket on
// the pair that is both empty or both full.
func (m modes) contract(tensors ...*network.Tensor) fock {
	state, seen := fock{0: 1}, map[network.Leg]bool{}
	for _, t := range slices.Backward(tensors) {
		state = m.create(t, state)
		for _, l := range t.Legs() {
			if seen[l] = true; !seen[l.Flip()] {
				continue
			}
			for k, ket := range m.of(l.Index.Out()) {
				bra := m.of(l.Index.In())[k]
				state.add(state.flip(bra, false).flip(ket, false), 1)
				for set := range state {
					if set&(1<<bra|1<<ket) != 0 {
						delete(state, set)
					}
				}
			}
		}
	}
	return state
}

func (s sampler) sameState(t *testing.T, what string, got, want fock) {
	t.Helper()
	miss := fock{}
	miss.add(got, 1)
	miss.add(want, -1)
	for set, x := range miss {
		if real(x)*real(x)+imag(x)*imag(x) > s.tolerance()*s.tolerance()*100 {
			t.Fatalf("%s has the amplitude %v for the modes %b, want %v", what, got[set], set, want[set])
		}
	}
}

// forFermions runs a test under the parity or the number of fermions, with legs of one or two modes.
func forFermions(t *testing.T, cases int, test func(t *testing.T, s sampler, leg func() network.Leg)) {
	t.Helper()
	forSamplers(t, cases, func(t *testing.T, s sampler) {
		s.group = symmetry.Group{symmetry.Fermions(symmetry.Z([]int{2, 2, 0}[s.IntN(3)], "N"))}
		test(t, s, func() network.Leg {
			charges := []symmetry.Charge{{0}, {1}, {1}, {2}}[:2+2*s.IntN(2)]
			return network.Leg{Index: network.NewSymmetricIndex(must(symmetry.FromCharges(s.group, charges...))), In: s.IntN(2) == 0}
		})
	})
}

func TestFermionicNetworksAgainstFockSpace(t *testing.T) {
	nonzero := 0
	forFermions(t, 100, func(t *testing.T, s sampler, leg func() network.Leg) {
		tensors := s.network(2+s.IntN(5), leg)
		if s.IntN(10) == 0 {
			tensors = append(tensors, s.network(4, leg)...)
		}
		m := modes{}
		want, whole := m.contract(tensors...), network.Contract(tensors...)
		if size(whole) > 1e-3 {
			nonzero++
		}
		s.sameState(t, "the contraction", m.contract(whole), want)
		s.sameState(t, "its permutation", m.contract(whole.Permute(shuffled(s, whole.Indices())...)), want)

		last := len(tensors) - 1
		s.agree(t, "the prepared contraction", network.Prepare(tensors[last], tensors[:last]...)(tensors[last]), whole)
		var n, adjoint network.Network
		for k, x := range tensors {
			n.Add(x, fmt.Sprint(k))
			adjoint.Add(tensors[last-k].Conj())
		}
		s.agree(t, "the adjoint", adjoint.Contract(), whole.Conj())
		one := tensors[s.IntN(len(tensors))]
		s.sameState(t, "a tensor times its environment", m.contract(one.Mul(n.Environment(one))), want)

		// Merging random pairs follows a random path.
		for left := &n; len(left.Tensors()) > 1; {
			var tagged network.Network
			chosen := s.Perm(len(left.Tensors()))[:2]
			for k, x := range left.Tensors() {
				tagged.Add(x, fmt.Sprint(slices.Contains(chosen, k)))
			}
			left = tagged.Merge("true")
			s.sameState(t, "the contraction along another path", m.contract(left.Contract()), want)
		}
	})
	if nonzero < 20 {
		t.Errorf("only %d of the networks were not zero", nonzero)
	}
}

func TestFermionicOperations(t *testing.T) {
	forFermions(t, 60, func(t *testing.T, s sampler, leg func() network.Leg) {
		legs := []network.Leg{leg(), leg(), leg(), leg()}
		a, left := s.tensor(s.charge(), legs...), indices(legs[:s.IntN(5)])
		m := modes{}
		want := m.contract(a)
		q, r := a.QR(left...)
		s.sameState(t, "QR", m.contract(q.Mul(r)), want)
		l, q := a.LQ(left...)
		s.sameState(t, "LQ", m.contract(l.Mul(q)), want)
		f := a.SVD(linalg.Truncation{}, left...)
		s.sameState(t, "SVD", m.contract(network.Contract(f.Left, f.Spectrum, f.Right)), want)
		s.agree(t, "the round trip", a.Dense().Symmetric(a.Charge(), a.Legs()...), a)
		s.agree(t, "conjugating twice", a.Conj().Conj(), a)

		bras := indices(slices.DeleteFunc(a.Legs(), func(l network.Leg) bool { return !l.In }))
		b := s.tensor(a.Charge(), legs...)
		s.agree(t, "the inner product", a.Conj().Mul(b.Twist(bras...)), network.New(a.Inner(b)))

		// An operator on two of the legs, and its exponential as a series.
		i, j := legs[0], legs[1]
		from, to := []network.Index{i.Index, j.Index}, []network.Index{i.Index.Prime(), j.Index.Prime()}
		h := s.tensor(nil, i.Flip(), j.Flip(), network.Leg{Index: to[0], In: i.In}, network.Leg{Index: to[1], In: j.In}).Scale(0.2)
		series, term := a, a
		for k := 1.0; k < 25; k++ {
			term = h.Mul(term).Unprime().Scale(1 / k)
			series = series.Add(term)
		}
		s.agree(t, "Expm", h.Expm(to, from).Mul(a).Unprime(), series)
		s.sameState(t, "the trace", m.contract(h.Trace(to[0], from[0])), m.contract(h, identityFor(s, h.Leg(to[0]), from[0])))

		h = a.Prime(from...).Mul(a.Conj())
		e := h.Eigh(linalg.Truncation{}, to, from)
		s.agree(t, "Eigh", network.Contract(e.Left, e.Spectrum, e.Right), h)
		s.agree(t, "the right factor of Eigh", e.Right, e.Left.Conj().Unprime())
	})
}

// identityFor returns the identity that contracts with a leg and its partner.
func identityFor(s sampler, l network.Leg, partner network.Index) *network.Tensor {
	if l.In {
		return network.Identity(s.dtype, l.Index, partner)
	}
	return network.Identity(s.dtype, partner, l.Index)
}

// Hopping around a ring needs no string of signs. Two fermions fill the two lowest levels.
func TestFermionsOnARing(t *testing.T) {
	space := must(symmetry.FromCharges(symmetry.Group{symmetry.Fermions(symmetry.U1("N"))}, symmetry.Charge{0}, symmetry.Charge{1}))
	var sites []network.Leg
	for range 6 {
		sites = append(sites, network.NewSymmetricIndex(space).Out())
	}
	create := func(j int) *network.Tensor {
		i := sites[j%len(sites)].Index
		return network.FromRowMajor([]float64{0, 0, 1, 0}, i.Prime(), i).Symmetric(symmetry.Charge{1}, i.Prime().Out(), i.In())
	}
	annihilate := func(j int) *network.Tensor {
		return create(j).Conj().Relabel(func(i network.Index) network.Index { return i.WithLevel(1 - i.Level()) })
	}
	h := func(psi *network.Tensor) *network.Tensor {
		sum := psi.Scale(0)
		for j := range sites {
			sum = sum.Sub(network.Contract(create(j), annihilate(j+1), psi).Unprime())
			sum = sum.Sub(network.Contract(create(j+1), annihilate(j), psi).Unprime())
		}
		return sum
	}
	// The levels are -2, -1, -1, 1, 1 and 2. Two hard-core bosons would have -2√3.
	for count, want := range []float64{0, -2, -3, -4, -3} {
		start := network.RandomSymmetric(tensor.Float64, 1, symmetry.Charge{count}, sites...)
		if got := must(network.Lanczos(t.Context(), h, start, linalg.LanczosOptions{})).Values[0]; got < want-1e-10 || got > want+1e-10 {
			t.Errorf("%d fermions have the energy %v, want %v", count, got, want)
		}
	}
}
