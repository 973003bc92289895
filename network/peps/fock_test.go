package peps_test

import (
	"fmt"
	"math/bits"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/peps"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

// fock is a vector in Fock space, with a bit for each mode.
type fock map[uint64]complex128

// ladder creates or annihilates a fermion.
type ladder struct {
	mode   int
	create bool
}

// add adds to v a multiple of a product of operators on u.
func (v fock) add(factor complex128, word []ladder, u fock) fock {
	for occupied, amplitude := range u {
		for _, op := range slices.Backward(word) {
			bit := uint64(1) << op.mode
			if (occupied&bit != 0) == op.create {
				amplitude = 0
			} else if bits.OnesCount64(occupied&(bit-1))%2 == 1 {
				amplitude = -amplitude
			}
			occupied ^= bit
		}
		if factor*amplitude != 0 {
			v[occupied] += factor * amplitude
		}
	}
	return v
}

func (v fock) mean(word ...ladder) complex128 {
	var sum, norm complex128
	image := fock{}.add(1, word, v)
	for occupied, amplitude := range v {
		sum, norm = sum+cmplx.Conj(amplitude)*image[occupied], norm+cmplx.Conj(amplitude)*amplitude
	}
	return sum / norm
}

// patch returns a state of unit cells that no bond joins, with random elements, directions and parities,
// and one of those cells in Fock space. There each leg annihilates a mode of its own, and the two of a bond start as a pair.
func patch(site mps.Site, width, height int, seed uint64) (*peps.State, fock) {
	rng, physical, sites := rand.New(rand.NewPCG(seed, 0)), must(peps.SiteIndex(site)), width*height
	group := physical.Space().Group()
	one, two := must(symmetry.FromCharges(group, nil)), must(symmetry.FromCharges(group, nil, symmetry.Charge{1}))
	mode := func(site, leg int) int { return sites + 4*site + leg }
	legs, vector := make([][4]network.Leg, sites), fock{0: 1}
	for k := range sites {
		x, y := k%width, k/width
		for leg, next := range map[int]int{1: (x+1)%width + y*width, 2: (k + width) % sites} {
			in, space := rand.New(rand.NewPCG(seed, uint64(mode(k, leg)))).IntN(2) == 0, one
			if bra, ket := mode(k, leg), mode(next, leg^2); next > k {
				if space = two; !in {
					bra, ket = ket, bra
				}
				vector = fock{}.add(1, nil, vector).add(1, []ladder{{ket, true}, {bra, true}}, vector)
			}
			legs[k][leg] = network.Leg{Index: network.NewSymmetricIndex(space), In: in}
			legs[next][leg^2] = network.Leg{Index: network.NewSymmetricIndex(space), In: !in}
		}
	}
	rows := make([][]*network.Tensor, height)
	for k, bonds := range legs {
		t := network.RandomSymmetric(tensor.Complex128, rng.Uint64(), symmetry.Charge{rng.IntN(2)}, append([]network.Leg{physical.Out()}, bonds[:]...)...)
		rows[k/width] = append(rows[k/width], t)
		next := fock{}
		for position, element := range must(graph.RowMajor[complex128](t.Dense().Value())) {
			var word []ladder
			for leg, l := range slices.Backward(bonds[:]) {
				if position%l.Index.Dim() == 1 {
					word = slices.Insert(word, 0, ladder{mode(k, leg), false})
				}
				position /= l.Index.Dim()
			}
			if position == 1 {
				word = slices.Insert(word, 0, ladder{k, true})
			}
			next.add(element, word, vector)
		}
		// The site's virtual modes must end empty.
		for occupied := range next {
			if occupied>>mode(k, 0)&15 != 0 {
				delete(next, occupied)
			}
		}
		vector = next
	}
	return must(peps.New(site, rows...)), vector
}

func TestPatchAgainstFockSpace(t *testing.T) {
	site := must(mps.FermionSite())
	for seed, size := range [][2]int{{3, 2}, {2, 3}, {3, 3}} {
		width, height := size[0], size[1]
		t.Run(fmt.Sprint(width, "x", height), func(t *testing.T) {
			if seed > 0 {
				long(t)
			}
			state, vector := patch(site, width, height, uint64(seed))
			env := must(peps.CTMRG(ctx, state, peps.Options{Chi: 64}))
			at := func(k int) peps.Point { return peps.Point{X: k % width, Y: k / width} }
			largest := 0.0
			for i := range width * height {
				near(t, at(i), must(env.Expect(product(site, "N"), at(i))), vector.mean(ladder{i, true}, ladder{i, false}), 1e-10)
				for j := range width * height {
					dx, dy := at(i).X-at(j).X, at(i).Y-at(j).Y
					if i == j || dx*dy*dx*dy > 1 || testing.Short() && i > 1 {
						continue
					}
					hop, pair := vector.mean(ladder{i, true}, ladder{j, false}), vector.mean(ladder{i, true}, ladder{j, true})
					near(t, fmt.Sprint("hopping", at(i), at(j)), must(env.Expect(product(site, "Cdag", "C"), at(i), at(j))), hop, 1e-10)
					near(t, fmt.Sprint("pairing", at(i), at(j)), must(env.Expect(product(site, "Cdag", "Cdag"), at(i), at(j))), pair, 1e-10)
					largest = max(largest, min(cmplx.Abs(hop), cmplx.Abs(pair)))
				}
			}
			if largest < 0.01 {
				t.Errorf("the correlations are too small to test: %v", largest)
			}
			ring := must(env.Expect(product(site, "Cdag", "C", "Cdag", "C"), across, origin, east, south))
			near(t, "plaquette", ring, vector.mean(ladder{width + 1, true}, ladder{0, false}, ladder{1, true}, ladder{width, false}), 1e-10)
		})
	}
}
