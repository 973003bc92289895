// Ipeps finds the ground state of the Heisenberg antiferromagnet on the infinite square lattice, by
// minimizing the energy of a PEPS with gradients through the fixed point of CTMRG.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"math/cmplx"

	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/peps"
)

var (
	bond       = flag.Int("bond", 2, "the bond dimension of the state")
	chi        = flag.Int("chi", 32, "the bond dimension of the environment")
	iterations = flag.Int("iterations", 200, "the most steps of L-BFGS")
	seed       = flag.Uint64("seed", 1, "the seed of the start")
)

func main() {
	flag.Parse()
	ctx := context.Background()
	spin := must(mps.SpinSite(0.5))

	// Every other spin is turned by π about y, so that one tensor serves both sublattices.
	var exchange, x, z mps.Sum
	exchange.Add(-1, spin.Op("Sx", 0), spin.Op("Sx", 1))
	exchange.Add(+1, spin.Op("Sy", 0), spin.Op("Sy", 1))
	exchange.Add(-1, spin.Op("Sz", 0), spin.Op("Sz", 1))
	var h peps.Hamiltonian
	h.Add(exchange, peps.Point{}, peps.Point{X: 1})
	h.Add(exchange, peps.Point{}, peps.Point{Y: 1})

	neel := must(must(peps.Product(spin, []string{"up"})).C4v())
	start := must(neel.Randomized(*bond, 1, *seed))
	ground := must(peps.Minimize(ctx, &h, start, peps.MinimizeOptions{
		CTMRG:         peps.Options{Chi: *chi},
		MaxIterations: *iterations,
		Progress:      func(m peps.Minimum) { log.Print(m) },
	}))

	x.Add(1, spin.Op("Sx", 0))
	z.Add(1, spin.Op("Sz", 0))
	env := ground.Environment
	order := math.Hypot(cmplx.Abs(must(env.Expect(x, peps.Point{}))), cmplx.Abs(must(env.Expect(z, peps.Point{}))))
	fmt.Printf("energy %.5f; bond 2 allows -0.66023, and quantum Monte Carlo gives -0.66944\n", ground.Energy)
	fmt.Printf("staggered magnetization %.3f; quantum Monte Carlo gives 0.307\n", order)
}

func must[T any](x T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return x
}
