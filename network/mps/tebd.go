package mps

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/transform"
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
	gates := func(time float64) (gates []value) {
		for j, h := range bonds {
			if ctx.Err() != nil {
				break
			}
			if h = h.Scale(-time); opts.Imaginary {
				// A constant changes only the norm, and this one keeps the gate in range.
				rates, _ := linalg.Eigh(h)
				h = h.Sub(rates.Max().BroadcastInDim([]int{size(h, 0)}, nil).EmbedDiag(0, 1))
			} else {
				h = h.ScaleComplex(1i)
			}
			d, e := end.sites[j].Dim(), end.sites[j+1].Dim()
			gates = append(gates, linalg.Expm(h).Reshape(d, e, d, e))
		}
		return gates
	}
	half, whole := gates(opts.TimeStep/2), gates(opts.TimeStep)
	if err := cmp.Or(ctx.Err(), transform.Failure(half), transform.Failure(whole)); err != nil {
		return nil, 0, err
	}
	// The even bonds are taken from left to right, and the odd ones on the way back.
	layer := func(gates []value, first int) {
		n := (len(gates) - first + 1) / 2
		for k := 0; k < n && err == nil; k++ {
			j, weight := 2*k, 0.0
			if first == 1 {
				j = 2*(n-k) - 1
			}
			if err = ctx.Err(); err == nil {
				weight, err = end.setPair(j, einsum.Apply("STst,astb->aSTb", gates[j], end.pair(j)), opts.Truncation, first == 0)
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

// bonds returns the sum as a matrix on each bond. The two bonds of a site share its terms.
func (s *Sum) bonds(sites []network.Index) ([]value, error) {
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
	bonds := make([]value, len(sites)-1)
	add := func(j int, coefficient complex128, left, right Operator) {
		product := einsum.Apply("Ss,Tt->STst", left.scaled(coefficient).value(), right.value()).Reshape(len(left)*len(right), -1)
		if bonds[j] != nil {
			product = product.Add(bonds[j])
		}
		bonds[j] = product
	}
	one := func(j int) Operator { return identity(sites[j].Dim()) }
	for j := range bonds {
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
	return bonds, transform.Failure(bonds)
}
