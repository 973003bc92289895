package mps

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// ThermalState is exp(-βH)/Z over all sectors, as a pure state of the sites and a copy of each.
type ThermalState struct {
	// Beta is the inverse temperature that has been reached.
	Beta float64
	// LogZ is the logarithm of the trace of exp(-βH), and Energy the mean of H.
	LogZ, Energy float64
	// Discarded is the sum of the weights that have been discarded.
	Discarded float64
	// Purification has site j as its site 2j, followed by the copy.
	Purification *MPS

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Expect returns the thermal expectation value of a product of operators.
func (t ThermalState) Expect(factors ...SiteOperator) (complex128, error) {
	doubled, err := onPurification(factors, len(t.Purification.orEmpty().sites)/2)
	if err != nil {
		return 0, err
	}
	return t.Purification.Expect(doubled...)
}

func onPurification(factors []SiteOperator, sites int) ([]SiteOperator, error) {
	doubled := slices.Clone(factors)
	for k, f := range factors {
		if f.site < 0 || f.site >= sites {
			return nil, fmt.Errorf("mps: %w: an operator is on site %d, but the sites are 0 to %d", tensor.ErrIndex, f.site, sites-1)
		}
		doubled[k].site *= 2
	}
	return doubled, nil
}

// Thermal cools the sites from infinite temperature under the Hermitian h, by [TDVP] in imaginary time. The
// TimeStep of the options is the step in β, and Imaginary is ignored. With an error, it returns the last whole step.
func Thermal(ctx context.Context, h *Sum, sites []network.Index, opts TDVPOptions) (t ThermalState, err error) {
	// This names a bad term by the sites that the user gave.
	if _, err := h.on(sites); err != nil {
		return t, err
	}
	var doubled Sum
	for _, term := range h.terms.Slice() {
		factors, _ := onPurification(term.factors, len(sites))
		doubled.Add(term.coefficient, factors...)
	}
	start, logDim, err := infiniteTemperature(sites)
	if err != nil {
		return t, err
	}
	op, err := doubled.MPO(start.sites)
	if err == nil {
		_, _, err = op.checkHermitian()
	}
	if err != nil {
		return t, err
	}
	// The state has the square root of the density matrix.
	beta := opts.TimeStep
	opts.TimeStep, opts.Imaginary = beta/2, true
	last, err := TDVP(ctx, op, start, opts)
	if last.State == nil {
		return t, err
	}
	energy, failure := graph.Item[complex128](Sandwich(last.State, op, last.State))
	if err == nil {
		err = failure
	}
	return ThermalState{Beta: beta * float64(last.Number), LogZ: logDim + 2*last.LogNorm, Energy: real(energy), Discarded: last.Discarded, Purification: last.State}, err
}

// infiniteTemperature returns each site fully entangled with a copy that has the opposite charges, and
// the logarithm of the number of states.
func infiniteTemperature(sites []network.Index) (m *MPS, logDim float64, err error) {
	var doubled []network.Index
	var cores []value
	for j, site := range sites {
		d, own := site.Dim(), basisOf(site)
		twin := bondWith(site, lists.Map(own.charges, own.group.Neg)...).WithTags(fmt.Sprint("copy,n=", j))
		one := network.Delta(tensor.Float64, site.Prime(), site).Value()
		doubled, cores = append(doubled, site, twin), append(cores, one.Reshape(1, d, d), one.Reshape(d, d, 1))
		logDim += math.Log(float64(d))
	}
	m, err = New(doubled, cores)
	return m, logDim, err
}
