package peps_test

import (
	"context"
	"math"
	"math/bits"
	"math/cmplx"
	"testing"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/peps"
	"github.com/tfx/tfx/network/symmetry"
)

var (
	ctx                         = context.Background()
	origin, east, south, across = peps.Point{}, peps.Point{X: 1}, peps.Point{Y: 1}, peps.Point{X: 1, Y: 1}
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func near(t *testing.T, what any, got, want complex128, tolerance float64) {
	t.Helper()
	if !(cmplx.Abs(got-want) <= tolerance) {
		t.Errorf("%v: got %v, want %v, which is %.2g away", what, got, want, cmplx.Abs(got-want))
	}
}

func long(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is slow")
	}
}

// product returns that of the named operators on the sites 0, 1, ...
func product(site mps.Site, names ...string) (op mps.Sum) {
	var factors []mps.SiteOperator
	for j, name := range names {
		factors = append(factors, site.Op(name, j))
	}
	op.Add(1, factors...)
	return op
}

func exchange(spin mps.Site, x, y, z complex128) (op mps.Sum) {
	op.AddProduct(x, product(spin, "Sx", "Sx"))
	op.AddProduct(y, product(spin, "Sy", "Sy"))
	op.AddProduct(z, product(spin, "Sz", "Sz"))
	return op
}

func onBonds(op mps.Sum) *peps.Hamiltonian {
	var h peps.Hamiltonian
	h.Add(op, origin, east)
	h.Add(op, origin, south)
	return &h
}

// uniform returns the state of one tensor with bonds of two states, which have the charges 0 and 1 if
// the site has any. The bits of the bonds are north, east, south and west, from the highest.
func uniform[T float64 | complex128](site mps.Site, element func(state int, bonds uint) T) *peps.State {
	physical, bond := must(peps.SiteIndex(site)), network.NewIndex(2)
	if space := physical.Space(); space != nil {
		bond = network.NewSymmetricIndex(must(symmetry.FromCharges(space.Group(), nil, symmetry.Charge{1})))
	}
	elements := make([]T, 16*physical.Dim())
	for k := range elements {
		elements[k] = element(k/16, uint(k%16))
	}
	n, e, s, w := bond, bond.Similar(), bond.Similar(), bond.Similar()
	t := network.FromRowMajor(elements, physical, n, e, s, w).Symmetric(nil, physical.Out(), n.Out(), e.In(), s.In(), w.Out())
	return must(peps.New(site, []*network.Tensor{t}))
}

// ising returns the state whose amplitudes are the roots of Boltzmann weights, with Sx for the
// classical spin. A field biases it, and needs a site that conserves nothing.
func ising(spin mps.Site, beta, field float64) *peps.State {
	return uniform(spin, func(state int, bonds uint) float64 {
		odd := bits.OnesCount(bonds)
		amplitude := math.Pow(math.Tanh(beta/2), float64(odd)/2)
		if odd%2 != state {
			return amplitude * math.Tanh(field/2)
		}
		return amplitude
	})
}

// aklt returns the valence bond solid of spin 2, with every other site turned by π about y.
func aklt(spin mps.Site) *peps.State {
	return uniform(spin, func(state int, bonds uint) float64 {
		if bits.OnesCount(bonds) != state {
			return 0
		}
		return 1 / math.Sqrt([]float64{1, 4, 6, 4, 1}[state])
	})
}

// paired returns exp(Σ gx·c†(r)·c†(r+x) + gy·c†(r)·c†(r+y)) on the vacuum.
func paired(fermion mps.Site, gx, gy complex128) *peps.State {
	return uniform(fermion, func(state int, bonds uint) complex128 {
		if bits.OnesCount(bonds) != state {
			return 0
		}
		// The bra of a bond passes its neighbor's fermion on the way to its ket.
		return map[uint]complex128{0: 1, 8: 1, 4: -gx, 2: -gy, 1: 1}[bonds]
	})
}

// rebuilt returns the state with f of each tensor in its place.
func rebuilt(site mps.Site, s *peps.State, f func(p peps.Point, t *network.Tensor) *network.Tensor) *peps.State {
	width, height := s.Size()
	rows := make([][]*network.Tensor, height)
	for y := range rows {
		for x := range width {
			rows[y] = append(rows[y], f(peps.Point{X: x, Y: y}, s.Tensor(peps.Point{X: x, Y: y})))
		}
	}
	return must(peps.New(site, rows...))
}
