package peps_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/peps"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

func TestMinimizeInComplexField(t *testing.T) {
	spin := must(mps.SpinSite(0.5))
	var h peps.Hamiltonian
	h.Add(product(spin, "Sz"), origin)
	h.AddInCell(product(spin, "Sy"), east)
	found := must(peps.Minimize(ctx, &h, must(must(peps.Product(spin, []string{"down", "down"})).Randomized(1, 0.1, 1)), peps.MinimizeOptions{}))
	near(t, "energy", complex(found.Energy, 0), -(1+math.Sqrt2)/4, 1e-9)
	near(t, "its environment's", complex(must(found.Environment.Energy(&h)), 0), complex(found.Energy, 0), 1e-13)
	near(t, "Sy", must(found.Environment.Expect(product(spin, "Sy"), peps.Point{X: -3, Y: 5})), -math.Sqrt2/4, 1e-4)
}

// The electrons hop across every other bond of a row, so the cell is a molecule with a known energy.
func TestMinimizeHubbardDimers(t *testing.T) {
	long(t)
	const u = 3
	site := must(mps.ElectronSite("N", "Sz"))
	var hop, repulsion mps.Sum
	hop.AddWithConjugate(-1, site.Op("Cdagup", 0), site.Op("Cup", 1))
	hop.AddWithConjugate(-1, site.Op("Cdagdn", 0), site.Op("Cdn", 1))
	repulsion.Add(u, site.Op("Nup", 0), site.Op("Ndn", 0))
	var h peps.Hamiltonian
	h.AddInCell(hop, origin, east)
	h.Add(repulsion, origin)
	physical := must(peps.SiteIndex(site))
	group := physical.Space().Group()
	one := func() network.Index { return network.NewSymmetricIndex(must(symmetry.FromCharges(group, nil))) }
	bond := physical.Similar()
	start := must(peps.New(site, []*network.Tensor{
		network.RandomSymmetric(tensor.Float64, 1, symmetry.Charge{2, 0}, physical.Out(), one().Out(), bond.Out(), one().In(), one().Out()),
		network.RandomSymmetric(tensor.Float64, 2, nil, physical.Out(), one().Out(), one().In(), one().In(), bond.In()),
	}))
	found := must(peps.Minimize(ctx, &h, start, peps.MinimizeOptions{}))
	near(t, "energy", complex(found.Energy, 0), complex((u-math.Sqrt(u*u+16))/4, 0), 1e-9)
}

func TestMinimizeReturnsItsBestWhenCancelled(t *testing.T) {
	spin := must(mps.SpinSite(0.5))
	h := onBonds(exchange(spin, -1, 1, -1))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var energies []float64
	start := must(must(must(peps.Product(spin, []string{"up"})).C4v()).Randomized(2, 1, 1))
	found, err := peps.Minimize(ctx, h, start, peps.MinimizeOptions{Progress: func(m peps.Minimum) {
		if energies = append(energies, m.Energy); m.Iterations == 2 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || found.Converged || len(energies) != 3 || !(found.Energy < energies[0]) {
		t.Fatalf("after %v, it found %v with the error %v", energies, found, err)
	}
	near(t, "energy", complex(must(must(peps.CTMRG(t.Context(), found.State, peps.Options{})).Energy(h)), 0), complex(found.Energy, 0), 1e-8)
}
