package network_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

// A sampler draws symmetric tensors of one random group.
type sampler struct {
	*rand.Rand
	group symmetry.Group
	dtype tensor.DType
}

// forSamplers runs a test on seeded samplers, of every floating dtype in turn.
func forSamplers(t *testing.T, cases int, test func(*testing.T, sampler)) {
	t.Helper()
	if !testing.Short() {
		cases *= 10
	}
	for seed := range cases {
		s := sampler{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
		s.dtype = []tensor.DType{tensor.Float64, tensor.Complex128, tensor.Float32, tensor.Complex64}[seed%4]
		for k := range 1 + s.IntN(5)/3 {
			s.group = append(s.group, symmetry.Z([]int{0, 0, 2, 3, 4}[s.IntN(5)], fmt.Sprint("q", k)))
		}
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, s) }) {
			return
		}
	}
}

func (s sampler) charge() (q symmetry.Charge) {
	for k := range s.group {
		q = append(q, s.IntN(3-k)-1)
	}
	return q
}

// index has up to four sectors, which may be empty or repeat a charge.
func (s sampler) index() network.Index {
	sectors := make([]symmetry.Sector, (s.IntN(40)+9)/10)
	for k := range sectors {
		sectors[k] = symmetry.Sector{Charge: s.charge(), Dim: (s.IntN(14) + 4) / 5}
	}
	return network.NewSymmetricIndex(must(symmetry.NewSpace(s.group, sectors...)))
}

func (s sampler) legs(n int) (legs []network.Leg) {
	for range n {
		legs = append(legs, network.Leg{Index: s.index(), In: s.IntN(2) == 0})
	}
	return legs
}

func shuffled[T any](s sampler, list []T) []T {
	list = slices.Clone(list)
	s.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// tensor has the legs in any order, and is stored with any of them as its rows.
func (s sampler) tensor(total symmetry.Charge, legs ...network.Leg) *network.Tensor {
	t := network.RandomSymmetric(s.dtype, s.Uint64(), total, shuffled(s, legs)...)
	if s.IntN(2) == 0 {
		q, r := t.QR(t.Indices()[:s.IntN(len(legs)+1)]...)
		return q.Mul(r)
	}
	return t
}

// network returns tensors that are joined at random, with loops, and perhaps not all.
func (s sampler) network(n int, leg func() network.Leg) (tensors []*network.Tensor) {
	legs := make([][]network.Leg, n)
	for k := range n + s.IntN(2) {
		l := leg()
		i := k % n
		legs[i] = append(legs[i], l)
		if j := s.IntN(n); j != i {
			legs[j] = append(legs[j], l.Flip())
		}
	}
	for _, own := range legs {
		tensors = append(tensors, s.tensor(s.charge(), own...))
	}
	return tensors
}

func (s sampler) tolerance() float64 {
	if s.dtype.Real() == tensor.Float32 {
		return 2e-4
	}
	return 1e-11
}

func size(t *network.Tensor) float64 { return must(graph.Item[float64](t.Norm())) }

// agree compares two tensors that are both dense or both symmetric.
func (s sampler) agree(t *testing.T, what string, got, want *network.Tensor) {
	t.Helper()
	miss := got.Sub(want)
	if err := miss.Err(); err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	if !(size(miss) <= s.tolerance()*(1+size(want))) || got.Stored().DType() != want.Stored().DType() {
		t.Fatalf("%s is\n%v\nwant\n%v", what, got, want)
	}
}

func indices(legs []network.Leg) (all []network.Index) {
	for _, l := range legs {
		all = append(all, l.Index)
	}
	return all
}

func denseAll(tensors []*network.Tensor) (all []*network.Tensor) {
	for _, t := range tensors {
		all = append(all, t.Dense())
	}
	return all
}

// chargesOf returns the charge of each position.
func chargesOf(i network.Index) (all []symmetry.Charge) {
	for _, sector := range i.Space().Sectors() {
		all = append(all, slices.Repeat([]symmetry.Charge{sector.Charge}, sector.Dim)...)
	}
	return all
}

func TestExactlyTheAllowedElementsAreStored(t *testing.T) {
	forSamplers(t, 60, func(t *testing.T, s sampler) {
		legs, total := s.legs(1+s.IntN(4)), s.charge()
		a := network.RandomSymmetric(s.dtype, 1, total, legs...)
		stored := 0
		for flat, x := range must(graph.RowMajor[complex128](a.Dense().Value(indices(legs)...))) {
			excess := slices.Clone(total)
			for _, l := range slices.Backward(legs) {
				for k, q := range chargesOf(l.Index)[flat%l.Index.Dim()] {
					excess[k] += map[bool]int{true: q, false: -q}[l.In]
				}
				flat /= l.Index.Dim()
			}
			allowed := true
			for k, f := range s.group {
				allowed = allowed && (excess[k] == 0 || f.Modulus > 0 && excess[k]%f.Modulus == 0)
			}
			if allowed != (x != 0) {
				t.Fatalf("an element is %v, and its charges miss the total by %v", x, excess)
			} else if allowed {
				stored++
			}
		}
		if n, _ := a.Stored().Dim(0).Int(); n != stored {
			t.Errorf("%d elements are stored, and %d allowed", n, stored)
		}
		s.agree(t, "the round trip", a.Dense().Symmetric(total, shuffled(s, legs)...), a)
	})
}

func TestSymmetricArithmeticAgainstDense(t *testing.T) {
	forSamplers(t, 60, func(t *testing.T, s sampler) {
		legs, total := s.legs(1+s.IntN(4)), s.charge()
		a, b := s.tensor(total, legs...), s.tensor(total, legs...)
		x, y := a.Dense(), b.Dense()
		i, order := legs[0].Index, shuffled(s, indices(legs))
		weights := network.Random(s.dtype.Real(), 1, i)
		for name, f := range map[string]func(a, b *network.Tensor) *network.Tensor{
			"add":    (*network.Tensor).Add,
			"sub":    (*network.Tensor).Sub,
			"scale":  func(a, _ *network.Tensor) *network.Tensor { return a.Scale(3).ScaleComplex(2i) },
			"conj":   func(a, _ *network.Tensor) *network.Tensor { return a.Conj() },
			"norm":   func(a, _ *network.Tensor) *network.Tensor { return network.New(a.Norm()) },
			"inner":  func(a, b *network.Tensor) *network.Tensor { return network.New(a.Inner(b)) },
			"scalar": func(a, b *network.Tensor) *network.Tensor { return a.Conj().Mul(b).Mul(a) },
			"permute": func(a, _ *network.Tensor) *network.Tensor {
				return network.New(a.Permute(order...).Dense().Value(), order...)
			},
			"trace":  func(a, b *network.Tensor) *network.Tensor { return a.Prime(i).Mul(b.Conj()).Trace(i, i.Prime()) },
			"weight": func(a, _ *network.Tensor) *network.Tensor { return a.Weight(weights) },
			"weighted bond": func(a, b *network.Tensor) *network.Tensor {
				return network.Contract(weights, a.Conj(), weights, b)
			},
		} {
			s.agree(t, name, f(a, b).Dense(), f(x, y))
		}
		s.agree(t, "inner", network.New(x.Inner(y)), x.Conj().Mul(y))
		for position := range i.Dim() {
			s.agree(t, "at", a.At(i, position).Dense(), x.At(i, position))
		}
		s.agree(t, "identity", network.Identity(s.dtype, i.Prime(), i).Dense(), network.Delta(s.dtype, i.Prime(), i))
		s.agree(t, "zeros", network.Zeros(s.dtype, total, legs...), a.Scale(0))
	})
}

func TestSymmetricNetworksAgainstDense(t *testing.T) {
	forSamplers(t, 150, func(t *testing.T, s sampler) {
		tensors := s.network(1+s.IntN(10), func() network.Leg { return s.legs(1)[0] })
		if last := len(tensors) - 1; s.IntN(4) == 0 {
			tensors[last] = tensors[last].ScaleComplex(1i)
		}
		got := network.Contract(tensors...)
		s.agree(t, "the contraction", got.Dense(), network.Contract(denseAll(tensors)...))

		factors, like := tensors[:len(tensors)-1], tensors[len(tensors)-1]
		apply, applyDense := network.Prepare(like, factors...), network.Prepare(like.Dense(), denseAll(factors)...)
		for range 2 {
			x := s.tensor(like.Charge(), like.Legs()...)
			want := network.Contract(append(denseAll(factors), x.Dense())...)
			s.agree(t, "the prepared contraction", apply(x).Dense(), want)
			s.agree(t, "the dense prepared contraction", applyDense(x.Dense()), want)
		}
	})
}

// Sizes like these reach the kernels for large blocks, and the sharing of small ones among threads.
func TestLargeBlocksOnSeveralThreads(t *testing.T) {
	s := sampler{dtype: tensor.Float64}
	for _, group := range []symmetry.Group{{symmetry.U1("N")}, {symmetry.Fermions(symmetry.U1("N"))}} {
		var sectors []symmetry.Sector
		for q, dim := range []int{1, 30, 60, 370, 100, 40, 50, 3} {
			sectors = append(sectors, symmetry.Sector{Charge: symmetry.Charge{q}, Dim: dim})
		}
		i := network.NewSymmetricIndex(must(symmetry.NewSpace(group, sectors...)))
		j, k, site := i.Similar(), i.Similar(), network.NewSymmetricIndex(must(symmetry.FromCharges(group, symmetry.Charge{0}, symmetry.Charge{1})))
		a, b := network.RandomSymmetric(s.dtype, 1, nil, j.In(), site.Out(), i.Out()), network.RandomSymmetric(s.dtype, 2, nil, j.Out(), k.In())
		want := a.Permute(i, site, j).Dense().Mul(b.Dense())
		for threads := 1; threads <= 3; threads++ {
			backend := must(cpu.New(cpu.Options{Threads: threads}))
			got := a.Map(func(v *graph.Value) *graph.Value { return graph.Eager(backend, must(v.Tensor())) }).Mul(b)
			s.agree(t, "the product", got.Permute(i, site, k).Dense(), want)
			f := got.SVD(linalg.Truncation{}, k)
			s.agree(t, "the factors", network.Contract(f.Left, f.Spectrum, f.Right), got)
		}
	}
}

// A small operator between two large products is applied in tiles.
func TestSmallFactorBetweenLargeOnes(t *testing.T) {
	s := sampler{Rand: rand.New(rand.NewPCG(1, 1)), dtype: tensor.Float64}
	index := func(dims ...int) network.Index {
		var sectors []symmetry.Sector
		for q, dim := range dims {
			sectors = append(sectors, symmetry.Sector{Charge: symmetry.Charge{q}, Dim: dim})
		}
		return network.NewSymmetricIndex(must(symmetry.NewSpace(symmetry.Group{symmetry.U1("N")}, sectors...)))
	}
	a, b, site, w, x := index(60, 200, 25), index(30, 210, 65, 20), index(2, 1), index(3, 2), index(2, 2, 1)
	random := func(legs ...network.Leg) *network.Tensor {
		return network.RandomSymmetric(s.dtype, s.Uint64(), nil, legs...)
	}
	all := []*network.Tensor{
		random(a.Prime().Out(), w.In(), a.In()), random(a.Out(), site.Out(), b.In()),
		random(w.Out(), site.Prime().Out(), site.In(), x.In()), random(b.Out(), x.Out(), b.Prime().In()),
	}
	s.agree(t, "the product", network.Contract(all...).Dense(), network.Contract(denseAll(all)...))
}

// One particle on many sites has few blocks, though the sectors have 2^100 combinations.
func TestManyLegs(t *testing.T) {
	site := must(symmetry.FromCharges(symmetry.Group{symmetry.U1("N")}, symmetry.Charge{0}, symmetry.Charge{1}))
	var legs []network.Leg
	for range 100 {
		legs = append(legs, network.NewSymmetricIndex(site).Out())
	}
	s := sampler{Rand: rand.New(rand.NewPCG(1, 1)), dtype: tensor.Float64}
	a := s.tensor(symmetry.Charge{1}, legs...)
	s.agree(t, "the squared norm", a.Conj().Mul(a.Permute(shuffled(s, a.Indices())...)), network.New(a.Norm().Mul(a.Norm())))
	for _, err := range []error{a.Dense().Err(), network.Zeros(tensor.Float64, symmetry.Charge{50}, legs...).Err()} {
		if !errors.Is(err, tensor.ErrNoMemory) {
			t.Errorf("the error is %v", err)
		}
	}
}

func TestSymmetricFuse(t *testing.T) {
	forSamplers(t, 60, func(t *testing.T, s sampler) {
		s.group[0].Fermionic = s.group[0].Modulus%2 == 0 && s.IntN(2) == 0
		shared := s.legs(1 + s.IntN(3))
		var opposite []network.Leg
		for _, l := range shared {
			opposite = append(opposite, l.Flip())
		}
		a, b := s.tensor(s.charge(), append(s.legs(s.IntN(3)), shared...)...), s.tensor(s.charge(), append(s.legs(s.IntN(2)), opposite...)...)
		fused, parts := network.NewFusedIndex(shared...), indices(shared)
		if dense := network.NewFusedIndex(a.Dense().Leg(parts[0])); dense.Dim() != parts[0].Dim() {
			t.Errorf("one part has the size %d, and their product %d", parts[0].Dim(), dense.Dim())
		}
		s.agree(t, "the contraction", a.Fuse(fused, parts...).Mul(b.Fuse(fused, parts...)), a.Mul(b))
		s.agree(t, "the round trip", a.Fuse(fused, parts...).Split(fused, parts...), a)
		s.agree(t, "the opposite round trip", b.Fuse(fused, parts...).Split(fused, parts...), b)

		// The states are those of the dense product, in another order.
		sorted := func(t *network.Tensor) []float64 {
			return slices.Sorted(slices.Values(must(graph.RowMajor[float64](t.Dense().Value().Abs()))))
		}
		if !slices.Equal(sorted(a.Fuse(fused, parts...)), sorted(a)) {
			t.Error("fusing changed the elements")
		}
	})
}

func TestDirectSum(t *testing.T) {
	forSamplers(t, 40, func(t *testing.T, s sampler) {
		shared, own, total := s.legs(1+s.IntN(2)), s.legs(s.IntN(3)), s.charge()
		others := slices.Clone(own)
		var sums []network.IndexSum
		for k, l := range own {
			if s.IntN(3) > 0 {
				others[k].Index = s.index()
			}
			sums = append(sums, network.NewIndexSum(l.Index, others[k].Index))
		}
		a, b := s.tensor(total, slices.Concat(shared, own)...), s.tensor(total, slices.Concat(shared, others)...)
		order := indices(shared)
		x, y := a.Dense().Value(slices.Concat(order, indices(own))...), b.Dense().Value(slices.Concat(order, indices(others))...)
		for k, sum := range sums {
			x, y = x.Pad(len(order), 0, others[k].Index.Dim()), y.Pad(len(order), own[k].Index.Dim(), 0)
			order = append(order, sum.Index())
		}
		want := network.New(x.Add(y), order...)
		s.agree(t, "the direct sum", network.DirectSum(a, b, sums...).Dense(), want)
		s.agree(t, "the dense direct sum", network.DirectSum(a.Dense(), b.Dense(), sums...), want)
	})
}

func identityOn(s sampler, bond network.Index) *network.Tensor {
	return network.Delta(s.dtype, bond, bond.Prime())
}

func gram(t *network.Tensor, bond network.Index) *network.Tensor {
	return t.Conj().Prime(bond).Mul(t).Dense()
}

func magnitudes(t *network.Tensor) []float64 {
	return slices.Sorted(slices.Values(must(graph.RowMajor[float64](t.Value().Abs()))))
}

func TestSymmetricFactorizationsAgainstDense(t *testing.T) {
	forSamplers(t, 100, func(t *testing.T, s sampler) {
		legs := s.legs(1 + s.IntN(4))
		a, left := s.tensor(s.charge(), legs...), indices(legs[:s.IntN(len(legs)+1)])
		q, r := a.QR(left...)
		s.agree(t, "QR", q.Mul(r), a)
		s.agree(t, "the isometry of QR", gram(q, q.Common(r)[0]), identityOn(s, q.Common(r)[0]))
		l, q := a.LQ(left...)
		s.agree(t, "LQ", l.Mul(q), a)
		s.agree(t, "the isometry of LQ", gram(q, q.Common(l)[0]), identityOn(s, q.Common(l)[0]))
		if !slices.Equal(r.Charge(), a.Charge()) || !slices.Equal(l.Charge(), a.Charge()) {
			t.Errorf("the charge %v became %v and %v", a.Charge(), r.Charge(), l.Charge())
		}

		cut := linalg.Truncation{MaxRank: s.IntN(6), Floor: 1e-3, Cutoff: []float64{0, 0.05}[s.IntN(2)], Absorb: linalg.Absorb(s.IntN(4))}
		s.sameFactors(t, a.SVD(cut, left...), a.Dense().SVD(cut, left...), cut, size(a) == 0)

		if len(left) == 0 {
			return
		}
		var primed []network.Index
		for _, i := range left {
			primed = append(primed, i.Prime())
		}
		b := s.tensor(a.Charge(), legs...)
		h := a.Prime(left...).Mul(b.Conj())
		s.agree(t, "Expm", h.Scale(0.1).Expm(primed, left).Dense(), h.Scale(0.1).Dense().Expm(primed, left))
		h = a.Prime(left...).Mul(a.Conj()).Sub(b.Prime(left...).Mul(b.Conj()))
		s.sameFactors(t, h.Eigh(cut, primed, left), h.Dense().Eigh(cut, primed, left), cut, size(h) == 0)
	})
}

func (s sampler) sameFactors(t *testing.T, got, want network.Factors, cut linalg.Truncation, zero bool) {
	t.Helper()
	product := func(f network.Factors) *network.Tensor {
		if cut.Absorb == linalg.AbsorbNone {
			return network.Contract(f.Left, f.Spectrum, f.Right).Dense()
		}
		return f.Left.Mul(f.Right).Dense()
	}
	s.agree(t, "the product of the factors", product(got), product(want))
	s.agree(t, "the discarded weight", network.New(got.Discarded), network.New(want.Discarded))
	if x, y := magnitudes(got.Spectrum), magnitudes(want.Spectrum); !zero && !slices.EqualFunc(x, y, func(x, y float64) bool { return math.Abs(x-y) < s.tolerance()*(1+y) }) {
		t.Errorf("the spectrum is %v, want %v", x, y)
	}
	if cut.Absorb == linalg.AbsorbNone || cut.Absorb == linalg.AbsorbRight {
		s.agree(t, "the left isometry", gram(got.Left, got.Bond), identityOn(s, got.Bond))
	}
}

func TestSymmetricKrylovAgainstDense(t *testing.T) {
	forSamplers(t, 20, func(t *testing.T, s sampler) {
		legs := s.legs(3)
		i, j := legs[0], legs[1]
		start := s.tensor(s.charge(), legs...)
		if size(start) == 0 {
			return
		}
		b := s.tensor(nil, i.Flip(), j.Flip(), network.Leg{Index: i.Index.Prime(), In: i.In}, network.Leg{Index: j.Index.Prime(), In: j.In})
		swap := func(k network.Index) network.Index { return k.WithLevel(1 - k.Level()) }
		h := b.Add(b.Conj().Relabel(swap))
		operator := func(h *network.Tensor) network.Operator {
			return func(x *network.Tensor) *network.Tensor { return h.Mul(x).Unprime() }
		}
		got := must(network.Lanczos(t.Context(), operator(h), start, linalg.LanczosOptions{}))
		want := must(network.Lanczos(t.Context(), operator(h.Dense()), start.Dense(), linalg.LanczosOptions{}))
		if math.Abs(got.Values[0]-want.Values[0]) > s.tolerance() {
			t.Errorf("the lowest eigenvalue is %v, want %v", got.Values, want.Values)
		}
		s.agree(t, "the image of the eigenvector", operator(h)(got.Vectors[0]), got.Vectors[0].Scale(got.Values[0]))
		evolve := func(h, x *network.Tensor) *network.Tensor {
			return must(network.ExpmMultiply(t.Context(), operator(h), -0.3i, x, linalg.ExpmOptions{}))
		}
		s.agree(t, "the evolution", evolve(h, start).Dense(), evolve(h.Dense(), start.Dense()))
	})
}

func TestSymmetricNetworksAreSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "network.npz")
	forSamplers(t, 8, func(t *testing.T, s sampler) {
		s.group[0].Fermionic = s.group[0].Modulus%2 == 0
		legs := s.legs(4)
		a, fused := s.tensor(s.charge(), legs...), network.NewFusedIndex(legs[:2]...)
		var n network.Network
		n.Add(a)
		n.Add(a.Fuse(fused, legs[0].Index, legs[1].Index))
		n.Add(a.Dense())
		if err := n.Save(t.Context(), path); err != nil {
			t.Fatal(err)
		}
		loaded := must(network.Load(path)).Tensors()
		for k, want := range n.Tensors() {
			s.agree(t, "the loaded tensor", loaded[k], want)
			s.agree(t, "what it stores", want.Map(func(*graph.Value) *graph.Value { return loaded[k].Stored() }), want)
		}
	})
}

func TestSymmetryErrorsNameTheCause(t *testing.T) {
	spin := symmetry.Group{symmetry.U1("Sz")}
	half := must(symmetry.FromCharges(spin, symmetry.Charge{1}, symmetry.Charge{-1}))
	i, j := network.NewSymmetricIndex(half, "i"), network.NewSymmetricIndex(half, "j")
	other := network.NewSymmetricIndex(must(symmetry.FromCharges(spin, symmetry.Charge{0}, symmetry.Charge{2})), "other")
	parity := network.NewSymmetricIndex(must(symmetry.FromCharges(symmetry.Group{symmetry.Z(2, "P")}, nil, symmetry.Charge{1})), "parity")
	random := func(total int, legs ...network.Leg) *network.Tensor {
		return network.RandomSymmetric(tensor.Float64, 1, symmetry.Charge{total}, legs...)
	}
	a, raising := random(0, i.Out(), j.In()), random(2, i.Out(), j.In())
	f := a.SVD(linalg.Truncation{}, i)
	var n network.Network
	n.Add(a)
	_, _, _, einsumErr := n.Einsum()
	_, lanczosErr := network.Lanczos(t.Context(), func(*network.Tensor) *network.Tensor { return raising }, a, linalg.LanczosOptions{})
	for want, err := range map[string]error{
		"two tensors have the leg out (2 #":                 a.Mul(a).Err(),
		"i) is a hyperedge":                                 network.Contract(a, a.Conj(), a).Err(),
		"the total charges Sz=0 and Sz=2":                   errors.Join(a.Add(raising).Err(), lanczosErr),
		"i), and the other in (2 #":                         a.Add(a.Conj()).Err(),
		"j)] is dense, but that on":                         a.Mul(a.Dense().Prime(i)).Err(),
		"is symmetric; convert":                             a.Dense().Add(a).Err(),
		"other) has {Sz=0: 1; Sz=2: 1}, and cannot replace": a.Replace(i, other).Err(),
		"parity) those of Z2 P":                             random(0, i.Out(), parity.In()).Err(),
		"has the charges of U(1) Sz, but":                   a.Mul(random(0, parity.Out())).Err(),
		"has no sectors":                                    random(0, i.Out(), network.NewIndex(2).In()).Err(),
		"no index has sectors":                              random(1, network.NewIndex(2).In()).Err(),
		"one number for each factor":                        network.Zeros(tensor.Float64, symmetry.Charge{0, 0}, i.Out()).Err(),
		"at [0 1] is not zero, but it has Sz=1 on out":      network.FromRowMajor([]float64{1, 1e-9, 0, 1}, i, j).Symmetric(nil, i.Out(), j.In()).Err(),
		"for a total of Sz=-2 in place of Sz=0":             network.FromRowMajor([]float64{1, 0, math.NaN(), 1}, i, j).Symmetric(nil, i.Out(), j.In()).Err(),
		"call Dense first for all its elements":             a.Value().Err(),
		"would mix its sectors; call Dense":                 a.Sum(i).Err(),
		"call Weight":                                       f.Left.Mul(f.Spectrum).Err(),
		"the total charge is Sz=2, not zero":                raising.Expm([]network.Index{i}, []network.Index{j}).Err(),
		"must have opposite directions":                     random(0, i.Out(), j.Out()).Eigh(linalg.Truncation{}, []network.Index{i}, []network.Index{j}).Err(),
		"does not come from NewFusedIndex":                  a.Fuse(network.NewIndex(4), i, j).Err(),
		"or their opposites, not":                           a.Fuse(network.NewFusedIndex(i.Out(), j.Out()), i, j).Err(),
		"an einsum takes dense tensors":                     einsumErr,
	} {
		if !errors.Is(err, symmetry.ErrSymmetry) || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want one with %q", err, want)
		}
	}
	if !errors.Is(lanczosErr, symmetry.ErrSymmetry) {
		t.Errorf("Lanczos took an operator that changes the charge: %v", lanczosErr)
	}
	if err := network.FromRowMajor([]float64{1, 1e-16, 0, 1}, i, j).Symmetric(nil, i.Out(), j.In()).Err(); err != nil {
		t.Errorf("a rounding error is refused: %v", err)
	}
}
