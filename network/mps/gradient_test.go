package mps_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/tensor"
)

// circuit returns the mean of h after layers of gates 1 + t·left⊗right on neighbors, with an
// angle t for each gate. Unless truncation is nil, it compresses the state after each layer.
func circuit(n int, h *mps.Sum, left, right []*graph.Value, truncation *linalg.Truncation) func(angles *graph.Value) *graph.Value {
	sites := mps.Sites(n, 2)
	op, one := must(h.MPO(sites)), graph.FromRowMajor([]float64{1, 0, 0, 1}, 1, 2, 2, 1)
	return func(angles *graph.Value) *graph.Value {
		state := must(mps.Product(sites, 0))
		for layer := range left {
			for j := range n - 1 {
				cores := slices.Repeat([]*graph.Value{one}, n)
				cores[j] = graph.Concatenate(3, one, left[layer])
				cores[j+1] = graph.Concatenate(0, one, right[layer].Mul(angles.Index(0, layer).Index(0, j)))
				state = must(must(mps.NewMPO(sites, cores)).Apply(state))
			}
			if truncation != nil {
				var err error
				if state, _, err = state.Compress(*truncation); err != nil {
					return graph.Fail("compress", err)
				}
			}
		}
		return mps.Sandwich(state, op, state).Div(mps.Overlap(state, state)).Real()
	}
}

// At zero angles the state is a product, and every gate is about to raise a rank.
func TestGradientThroughCompressAtAProductState(t *testing.T) {
	const n = 6
	var h mps.Sum
	x := mps.Operator{{0, 1}, {1, 0}}
	for j := range n - 1 {
		h.Add(1, x.On(j), x.On(j+1))
	}
	flip := []*graph.Value{graph.FromRowMajor([]float64{0, 1, 1, 0}, 1, 2, 2, 1)}
	truncations := []linalg.Truncation{{}, {MinRank: 2}, {Cutoff: 1e-14}, {MaxRank: 8}, {Floor: 1e-14}, {Cutoff: 1e-10}}
	if testing.Short() {
		truncations = truncations[:2]
	}
	for _, truncation := range truncations {
		energy := func(x *graph.Value) *graph.Value {
			return circuit(n, &h, flip, flip, &truncation)(x.BroadcastInDim([]int{1, n - 1}, nil))
		}
		near(t, fmt.Sprint("dE/dt with ", truncation), must(graph.Item[complex128](ad.Grad(energy)(graph.Scalar(0.0)))), 10, 1e-7)

		// A tape cannot run the circuit again, so it needs the zeros.
		var tape ad.Tape
		angle := tape.Variable(graph.Scalar(0.0))
		if err := tape.Backward(energy(angle.Value())); truncation.MinRank > 0 || !errors.Is(err, ad.ErrNoDerivative) {
			near(t, "on a tape", must(graph.Item[complex128](must(angle.Grad(), err))), 10, 1e-7)
		}
	}
}

func TestGradientThroughCompressOfRandomCircuits(t *testing.T) {
	const n, layers = 5, 2
	if testing.Short() {
		t.Skip("it runs each circuit many times")
	}
	h, s := heisenberg(n, 2), mps.Spin(2)
	for j := range n - 2 {
		h.Add(1, s.X.On(j), s.X.On(j+1))
		h.Add(2, s.X.On(j), s.Z.On(j+1), s.X.On(j+2))
	}
	for seed := range uint64(4) {
		dtype := []tensor.DType{tensor.Complex128, tensor.Float64}[seed%2]
		gates := make([]*graph.Value, 2*layers)
		for i := range gates {
			gates[i] = graph.Eager(nil, must(tensor.Random(dtype, 10*seed+uint64(i), 1, 2, 2, 1)))
		}
		angles := graph.Eager(nil, must(tensor.Random(tensor.Float64, seed, layers, n-1)))
		for _, at := range []*graph.Value{angles.Scale(0), angles.Scale(1e-13), angles.Scale(1e-9), angles.Scale(1e-6), angles.Scale(1e-3), angles.Maximum(graph.Scalar(0))} {
			want := ad.Grad(circuit(n, h, gates[:layers], gates[layers:], nil))(at)
			for _, truncation := range []linalg.Truncation{{}, {MaxRank: 4, Cutoff: 1e-20}} {
				got := ad.Grad(circuit(n, h, gates[:layers], gates[layers:], &truncation))(at)
				if off, err := graph.Item[float64](linalg.Norm(got.Sub(want)).Div(linalg.Norm(want))); err != nil || !(off < 1e-6) {
					t.Errorf("seed %d, angles %v, %+v: off by %v; %v", seed, linalg.Norm(at), truncation, off, err)
				}
			}
		}
	}
}
