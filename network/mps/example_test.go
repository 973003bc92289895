package mps_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
)

// The ground state of the Majumdar-Ghosh chain is a row of singlets.
func ExampleDMRG() {
	const n = 10
	sites, s := mps.Sites(n, 2), mps.Spin(2)
	var sum mps.Sum
	for _, op := range []mps.Operator{s.X, s.Y, s.Z} {
		for j := range n - 1 {
			sum.Add(1, op.On(j), op.On(j+1))
		}
		for j := range n - 2 {
			sum.Add(0.5, op.On(j), op.On(j+2))
		}
	}
	h, err := sum.MPO(sites)
	if err != nil {
		log.Fatal(err)
	}
	start, err := mps.Product(sites, 0, 1)
	if err != nil {
		log.Fatal(err)
	}
	ground, err := mps.DMRG(context.Background(), h, start, mps.DMRGOptions{BondDims: []int{8, 16, 16, 16}})
	if err != nil {
		log.Fatal(err)
	}
	entropy, err := ground.State.Entropy(0)
	fmt.Printf("%.6f %.4f %v\n", ground.Energy, entropy, err)
	// Output: -3.750000 0.6931 <nil>
}

// Two spins that start opposed swap in the time π.
func ExampleTEBD() {
	s := mps.Spin(2)
	var h mps.Sum
	h.Add(0.5, s.Plus.On(0), s.Minus.On(1))
	h.Add(0.5, s.Minus.On(0), s.Plus.On(1))
	state, err := mps.Product(mps.Sites(2, 2), 0, 1)
	if err != nil {
		log.Fatal(err)
	}
	state, _, err = mps.TEBD(context.Background(), &h, state, mps.TEBDOptions{TimeStep: math.Pi / 10, Steps: 10, Truncation: linalg.Truncation{MaxRank: 2}})
	if err != nil {
		log.Fatal(err)
	}
	spins, err := state.Profile(s.Z)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f %.3f\n", real(spins[0]), real(spins[1]))
	// Output: -0.500 0.500
}

// Two-site TDVP is a sweep there and back. Each pair evolves forwards, and each site between two
// pairs evolves backwards. Here a flipped spin crosses a chain that mirrors it in the time π.
func ExampleSweeper() {
	const n, steps = 4, 20
	ctx, sites, s := context.Background(), mps.Sites(n, 2), mps.Spin(2)
	var sum mps.Sum
	for j := range n - 1 {
		coupling := complex(math.Sqrt(float64((j+1)*(n-1-j)))/2, 0)
		sum.Add(coupling, s.Plus.On(j), s.Minus.On(j+1))
		sum.Add(coupling, s.Minus.On(j), s.Plus.On(j+1))
	}
	h, err := sum.MPO(sites)
	if err != nil {
		log.Fatal(err)
	}
	start, err := mps.Product(sites, 0, 1, 1, 1)
	if err != nil {
		log.Fatal(err)
	}

	evolve := func(time complex128) mps.Update {
		return func(_ int, h *mps.Effective, center *network.Tensor) (*network.Tensor, error) {
			return network.ExpmMultiply(ctx, h.Apply, -1i*time, center, linalg.ExpmOptions{})
		}
	}
	const dt = math.Pi / steps
	pass := mps.Pass{Sites: 2, Update: evolve(dt / 2), Between: evolve(-dt / 2), Truncation: linalg.Truncation{MaxRank: 16}}
	sweeper, err := mps.NewSweeper(h, start)
	if err != nil {
		log.Fatal(err)
	}
	for range 2 * steps {
		_, err := sweeper.Sweep(ctx, pass)
		if err != nil {
			log.Fatal(err)
		}
		pass.Leftwards = !pass.Leftwards
	}
	end, err := sweeper.State()
	if err != nil {
		log.Fatal(err)
	}

	last, err := end.Expect(s.Z.On(n - 1))
	fmt.Printf("%.3f %v\n", real(last), err)
	// Output: 0.500 <nil>
}
