package mps

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/tensor"
)

// Sample returns so many independent outcomes of measuring every site of the eager state in its
// basis. Each has the position of the state that was found on each site.
func (m *MPS) Sample(ctx context.Context, count int, seed uint64) ([][]int, error) {
	const batch = 1024
	m, err := m.Normalized()
	if err != nil {
		return nil, err
	}
	if count < 0 {
		return nil, fmt.Errorf("mps: %w: there cannot be %d samples", tensor.ErrShape, count)
	}
	if err := hostmem.Check(8 * float64(count) * float64(len(m.sites)+3)); err != nil {
		return nil, fmt.Errorf("mps: %w", err)
	}
	m.focus(0, 0)
	samples, random := make([][]int, count), rand.New(rand.NewPCG(seed, 0))
	for k := range samples {
		samples[k] = make([]int, len(m.sites))
	}
	for rest := samples; len(rest) > 0; rest = rest[min(batch, len(rest)):] {
		if err := m.sample(ctx, rest[:min(batch, len(rest))], random); err != nil {
			return nil, err
		}
	}
	return samples, nil
}

// sample fills in the outcomes from left to right. Each has a normalized vector on the bond that it has reached.
func (m *MPS) sample(ctx context.Context, samples [][]int, random *rand.Rand) error {
	count := len(samples)
	vectors := graph.Scalar(1).Cast(tensor.Float32).BroadcastInDim([]int{count, 1}, nil)
	for j, site := range m.sites {
		d := site.Dim()
		images := vectors.MatMul(m.value(j, stateLegs).Reshape(m.bonds[j].Dim(), -1)).Reshape(count, d, -1)
		weights, err := graph.RowMajor[float64](images.Mul(images.Conj()).Real().SumAxes(2))
		if err != nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		chosen := make([]float64, count*d)
		for k, sample := range samples {
			// Each state replaces the choice so far with its share of the weight so far.
			var total float64
			for state, weight := range weights[k*d:][:d] {
				if total += weight; weight > 0 && random.Float64()*total < weight {
					sample[j] = state
				}
			}
			chosen[k*d+sample[j]] = 1 / math.Sqrt(weights[k*d+sample[j]])
		}
		vectors = images.Mul(graph.FromRowMajor(chosen, count, d, 1).Cast(images.DType().Real())).SumAxes(1)
	}
	return nil
}
