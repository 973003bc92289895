package mps

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// TEBDOptions configure [TEBD].
type TEBDOptions struct {
	// TimeStep is the length of a step, and Steps is how many to take.
	TimeStep float64
	Steps    int
	// Imaginary evolves by exp(-Ht) in place of exp(-iHt).
	Imaginary bool
	// Truncation applies to each bond after each gate, as in [MPS.Compress].
	Truncation linalg.Truncation
	// Progress, if not nil, is called after each step.
	Progress func(Step)

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Step reports the progress of [TEBD].
type Step struct {
	// Number counts from 1.
	Number int
	// BondDim is the size of the largest bond.
	BondDim int
	// Discarded is the sum of the weights that have been discarded so far.
	Discarded float64

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// TEBD evolves an eager state under h, whose terms must each be on one site or on two
// neighbors. It returns the state, normalized, and the sum of the discarded weights.
//
// A step is of second order: half a step on bonds 0, 2, ..., a whole one on the others, and
// the first half again. The halves of successive steps are taken together, so to measure on
// the way, call TEBD for each stretch of time.
func TEBD(ctx context.Context, h *Sum, start *MPS, opts TEBDOptions) (end *MPS, discarded float64, err error) {
	if opts.Steps < 0 || math.IsNaN(opts.TimeStep) || math.IsInf(opts.TimeStep, 0) {
		return nil, 0, fmt.Errorf("mps: TEBD cannot take %d steps of %v", opts.Steps, opts.TimeStep)
	}
	if end, err = start.Normalized(); err != nil {
		return nil, 0, err
	}
	bonds, err := h.bonds(end.sites)
	if err != nil {
		return nil, 0, err
	}
	gates := func(time float64) (gates []*network.Tensor) {
		for j := 0; j < len(bonds) && err == nil; j++ {
			gates = append(gates, bonds[j].gate(time, opts.Imaginary))
			err = cmp.Or(ctx.Err(), gates[j].Err())
		}
		return gates
	}
	half, whole := gates(opts.TimeStep/2), gates(opts.TimeStep)
	if err != nil {
		return nil, 0, err
	}
	// The even bonds are taken from left to right, and the odd ones on the way back.
	layer := func(gates []*network.Tensor, first int) {
		n := (len(gates) - first + 1) / 2
		for k := 0; k < n && err == nil; k++ {
			j, weight := 2*k, 0.0
			if first == 1 {
				j = 2*(n-k) - 1
			}
			if err = ctx.Err(); err == nil {
				weight, err = end.setPair(j, bonds[j].apply(gates[j], end.pair(j)), opts.Truncation, first == 0)
			}
			discarded += weight
		}
	}
	for step := 1; step <= opts.Steps; step++ {
		if step == 1 {
			layer(half, 0)
		}
		if layer(whole, 1); step < opts.Steps {
			layer(whole, 0)
		} else {
			layer(half, 0)
		}
		if err != nil {
			return nil, 0, err
		}
		if opts.Progress != nil {
			opts.Progress(Step{Number: step, BondDim: slices.Max(end.BondDims()), Discarded: discarded})
		}
	}
	return end, discarded, nil
}

// A bondTerm is the part of a Hamiltonian on two neighbors, as a map from those to other indices.
type bondTerm struct {
	h        *network.Tensor
	from, to []network.Index
}

// gate returns exp(-i·time·h), or in imaginary time a multiple of exp(-time·h).
func (b bondTerm) gate(time float64, imaginary bool) *network.Tensor {
	exponent := b.h.Scale(-time)
	if !imaginary {
		return exponent.ScaleComplex(1i).Expm(b.to, b.from)
	}
	// A constant changes only the norm, and this one keeps the gate in range.
	largest := exponent.Eigh(linalg.Truncation{}, b.to, b.from).Spectrum.Value().Max()
	shift := network.Contract(network.New(largest), network.Delta(tensor.Bool, b.to[0], b.from[0]), network.Delta(tensor.Bool, b.to[1], b.from[1]))
	return exponent.Sub(shift).Expm(b.to, b.from)
}

func (b bondTerm) apply(gate, theta *network.Tensor) *network.Tensor {
	return gate.Mul(theta).Replace(b.to[0], b.from[0]).Replace(b.to[1], b.from[1])
}

// bonds returns the sum's terms on each bond. The two bonds of a site share its terms.
func (s *Sum) bonds(sites []network.Index) ([]bondTerm, error) {
	terms, err := s.on(sites)
	if err != nil {
		return nil, err
	}
	if len(sites) < 2 {
		return nil, fmt.Errorf("mps: %w: TEBD needs two sites", tensor.ErrShape)
	}
	// Each bond will also have the gates of a half step and a whole one.
	gates := func(j int) []int { return []int{3, sites[j].Dim(), sites[j+1].Dim(), sites[j].Dim(), sites[j+1].Dim()} }
	if err := checkMemory(len(sites)-1, tensor.Complex128, gates); err != nil {
		return nil, err
	}
	bonds := make([]bondTerm, len(sites)-1)
	add := func(j int, coefficient complex128, left, right Operator) {
		b := &bonds[j]
		product := left.scaled(coefficient).tensor(b.to[0], b.from[0]).Mul(right.tensor(b.to[1], b.from[1]))
		if b.h != nil {
			product = product.Add(b.h)
		}
		b.h = product
	}
	one := func(j int) Operator { return identity(sites[j].Dim()) }
	for j := range bonds {
		bonds[j].from, bonds[j].to = sites[j:j+2], []network.Index{sites[j].Similar(), sites[j+1].Similar()}
		add(j, 0, one(j), one(j+1))
	}
	for k, t := range terms {
		first, last := t.factors[0], t.factors[len(t.factors)-1]
		switch j := first.site; {
		case last.site > j+1:
			return nil, fmt.Errorf("mps: %w: term %d is on sites %d and %d, but TEBD needs neighbors", tensor.ErrIndex, k, j, last.site)
		case last.site > j:
			add(j, t.coefficient, first.op, last.op)
		case j == 0:
			add(j, t.coefficient, first.op, one(j+1))
		case j == len(bonds):
			add(j-1, t.coefficient, one(j-1), first.op)
		default:
			add(j-1, t.coefficient/2, one(j-1), first.op)
			add(j, t.coefficient/2, first.op, one(j+1))
		}
	}
	return bonds, nil
}
