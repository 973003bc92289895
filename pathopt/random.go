package pathopt

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// RandomGreedy keeps the cheapest of many greedy trials. The first is [Greedy]
// itself. Each of the others draws its own weighting of input against result
// sizes and its own amount of noise, and is abandoned once it costs more than
// the best so far.
type RandomGreedy struct {
	Repeats int    // the number of trials; 0 means 128
	Seed    uint64 // selects the random sequence

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

const defaultRepeats = 128

// Optimize implements [Optimizer].
func (r RandomGreedy) Optimize(ctx context.Context, net *Network) (*Tree, error) {
	if r.Repeats < 0 {
		return nil, fmt.Errorf("pathopt: RandomGreedy has negative Repeats %d", r.Repeats)
	}
	if r.Repeats == 0 {
		r.Repeats = defaultRepeats
	}
	return optimize(ctx, net, func(g *graph, m *meter) []merge {
		s := newGreedy(g, m)
		s.rng.Seed(r.Seed, 0)
		s.run(plainGreedy, math.Inf(1))
		best, bound := slices.Clone(s.merges), s.cost.log2()
		for i := 1; i < r.Repeats && !m.stopped(); i++ {
			if s.run(randomHeuristic(&s.rng), bound) {
				copy(best, s.merges)
				bound = s.cost.log2()
			}
		}
		return best
	})
}

func randomHeuristic(rng *rand.PCG) heuristic {
	return heuristic{credit: logUniform(rng, 0.125, 16), temperature: logUniform(rng, 0.002, 1)}
}

// uniform returns a sample from the open interval (0, 1).
func uniform(rng *rand.PCG) float64 {
	return (float64(int64(rng.Uint64()>>16)) + 0.5) / (1 << 48)
}

func logUniform(rng *rand.PCG, lo, hi float64) float64 {
	return lo * math.Pow(hi/lo, uniform(rng))
}

// gumbel returns roughly Gumbel noise: subtracting it from scores and taking
// the least samples a Boltzmann distribution.
func gumbel(rng *rand.PCG) float64 {
	return -roughLog2(-roughLog2(uniform(rng)))
}
