package mps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor/npy"
)

// A checkpoint is a saved state, and one more tensor with the tag of the algorithm. That is a vector of
// numbers that identify the job, and then of those that say how far it has come.
type checkpoint struct {
	path, tag string
	job       []float64
}

// identify returns numbers that tell a Hamiltonian and some states from others, but for rounding: the
// energy of a random state, and the logarithm of its overlap with each of them.
func identify(h *MPO, states ...*MPS) (numbers []float64, err error) {
	basis := make([]value, len(h.sites))
	for j, site := range h.sites {
		elements := make([]complex128, site.Dim())
		for k := range elements {
			// These phases and sizes are the same on every machine, and favor no basis state.
			x := float64(1 + j*site.Dim() + k)
			elements[k] = complex(2+math.Sin(x), math.Cos(x*x))
		}
		basis[j] = graph.FromRowMajor(elements, 1, site.Dim(), 1)
	}
	plain := make([]network.Index, len(h.sites))
	for j, site := range h.sites {
		plain[j] = network.NewIndex(site.Dim())
	}
	probe, err := New(plain, basis)
	if err == nil {
		probe, err = probe.Normalized()
	}
	if err != nil {
		return nil, err
	}
	dense, err := NewMPO(plain, h.Cores())
	if err != nil {
		return nil, err
	}
	energy, err := graph.Item[complex128](Sandwich(probe, dense, probe))
	numbers = []float64{real(energy), imag(energy)}
	for k := 0; k < len(states) && err == nil; k++ {
		var m *MPS
		if m, err = New(plain, states[k].Cores()); err == nil {
			mantissa, exponent := OverlapScaled(probe, m)
			var x float64
			x, err = graph.Item[float64](mantissa.Abs().Log().Add(exponent.Scale(math.Ln2)))
			numbers = append(numbers, x)
		}
	}
	return numbers, err
}

func (c checkpoint) save(ctx context.Context, m *MPS, progress ...float64) error {
	if c.path == "" {
		return nil
	}
	n, numbers := m.stored(stateTag, stateLegs), append(c.job[:len(c.job):len(c.job)], progress...)
	n.Add(network.FromRowMajor(numbers, network.NewIndex(len(numbers))), c.tag)
	// A run that is being stopped still saves what it has done.
	if err := n.Save(context.WithoutCancel(ctx), c.path); err != nil {
		return fmt.Errorf("mps: saving the checkpoint: %w", err)
	}
	return nil
}

// load returns the state and so many numbers of progress, or nil if there is no file yet.
func (c checkpoint) load(sites []network.Index, count int) (*MPS, []float64, error) {
	if c.path == "" {
		return nil, nil, nil
	}
	n, err := network.Load(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	found, err := tagged(n, c.tag)
	if err != nil {
		return nil, nil, fmt.Errorf("mps: %s is not a checkpoint of this algorithm: %w", c.path, err)
	}
	numbers, err := graph.RowMajor[float64](found[0].Value())
	if err != nil {
		return nil, nil, fmt.Errorf("mps: %s: %w: %w", c.path, npy.ErrFormat, err)
	}
	same := len(numbers) == len(c.job)+count
	for k := 0; k < len(c.job) && same; k++ {
		x, y := numbers[k], c.job[k]
		same = x == y || math.Abs(x-y) <= 1e-9*max(math.Abs(y), math.Abs(c.job[0]))
	}
	if !same {
		return nil, nil, fmt.Errorf("mps: %s is the checkpoint of another Hamiltonian, start or time step; remove it, or name another file", c.path)
	}
	m, err := stateOf(n, c.path, sites)
	return m, numbers[len(c.job):], err
}
