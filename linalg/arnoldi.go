package linalg

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/cmplx"

	"github.com/tfx/tfx/tensor"
)

// logUnderflow is the logarithm of a norm that is zero in any dtype.
const logUnderflow = -750

// evolution takes a vector through exp(tA), in steps that each use one Krylov space.
type evolution struct {
	*krylov
	ExpmOptions
	t        complex128
	thorough bool // whether to fill each space before judging it

	// The vector is direction times exp(logNorm), which need not be in range. That is the norm
	// at the start, which a logarithm would round, times exp(logGrowth).
	direction          value
	start              float64
	logNorm, logGrowth float64
	left               float64 // the fraction of t that remains
	stride             float64 // the fraction to try first in a full space, or 0
	steps              []step

	// These describe tA, as far as it has been seen.
	general bool    // it is no multiple of a Hermitian operator
	reach   float64 // its norm
	rate    float64 // the fastest that it makes a norm grow
}

// step has the logarithms of the errors that a step made, and when it made them.
type step struct {
	rounding, truncation float64
	left, fraction       float64 // of t: what remained before it, and its length
}

func (e *evolution) run(ctx context.Context, v value) error {
	e.direction, e.left, e.rate = v, 1, math.Inf(-1)
	for e.left > 0 {
		e.size = 0
		norm, err := e.extend(ctx, e.direction)
		if err != nil {
			return err
		}
		if e.left == 1 {
			e.start = real(norm[0])
			e.logNorm = math.Log(e.start)
		}
		// Nothing is left of a vector that cannot grow back into range.
		if e.newest == nil || e.logNorm+max(e.rate, 0)*e.left < 2*logUnderflow {
			return nil
		}
		if err := e.advance(ctx); err != nil {
			return err
		}
		if e.logNorm > -2*logUnderflow && !e.general {
			return errOverflow
		}
	}
	return nil
}

// norm returns the norm of the vector.
func (e *evolution) norm() float64 {
	third := math.Exp(e.logGrowth / 3)
	return e.start * third * third * third
}

// advance takes as long a step as the Krylov space of the newest vector allows.
func (e *evolution) advance(ctx context.Context) error {
	var h hessenberg
	// leak is the first term of the series of the error, which is cheap to follow.
	for leak := 1.0; ; {
		if e.products == e.MaxProducts {
			return fmt.Errorf("%w after %d products, at %.3g of t; raise MaxProducts, or scale the components to like sizes", ErrNotConverged, e.products, 1-e.left)
		}
		column, err := e.grow(ctx)
		if err != nil {
			return err
		}
		h.add(column, epsilon(e.spec.DType))
		n := len(h.columns)
		leak *= cmplx.Abs(e.t*column[n]) * e.left / float64(n)
		full := e.newest == nil || n == e.Vectors
		if !full && (e.thorough || h.unsettled() || leak > e.Tolerance*e.left && n%8 != 0) {
			continue
		}
		rate, err := h.growthRate(e.t)
		if err != nil {
			return err
		}
		e.general, e.reach, e.rate = e.general || h.general(), max(e.reach, cmplx.Abs(e.t)*h.norm), max(e.rate, rate)
		if full {
			return e.longestStep(&h, rate)
		}
		if miss, err := e.try(&h, rate, e.left); miss <= 1 || err != nil {
			return err
		}
	}
}

// longestStep shortens a step until the space is large enough for it.
func (e *evolution) longestStep(h *hessenberg, rate float64) error {
	// The error for each unit of time goes as a power of the step, or more slowly.
	fit := func(miss float64) float64 { return math.Pow(0.5/miss, 1/float64(max(len(h.columns)-1, 1))) }
	fraction := e.left
	if e.stride > 0 && e.newest != nil {
		fraction = min(fraction, e.stride)
	}
	for most := 0.97; e.left-fraction != e.left; most = max(most*most, 0.5) {
		miss, err := e.try(h, rate, fraction)
		if miss <= 1 || err != nil {
			e.stride = fraction * min(max(fit(miss), 1.05), 4)
			return err
		}
		fraction *= min(max(fit(miss), 1.0/16), most)
	}
	return fmt.Errorf("%w: the steps of time have shrunk to nothing; shorten t, or scale the components to like sizes", ErrNotConverged)
}

// try returns the error of a step by a fraction of t, over what is allowed, and takes the
// step if that is at most 1. It is infinite if the step is too long to tell.
func (e *evolution) try(h *hessenberg, rate, fraction float64) (miss float64, err error) {
	// What the space leaves out is taken to grow as fast as anything in it, and never to
	// decay. Only for a Hermitian operator does the rate say how fast that is.
	n, shift := len(h.columns), 0.0
	if !h.general() && (rate > 0 || e.newest == nil) {
		shift = rate * fraction
	}
	weights := Expm(h.augmented(e.t*complex(fraction, 0), shift)).Slice(1, 0, 1, 1)
	w, err := read[complex128](weights, tensor.Complex128)
	if errors.Is(err, ErrIllConditioned) || errors.Is(err, ErrNotFinite) {
		return math.Inf(1), nil
	} else if err != nil {
		return 0, err
	}
	var size float64
	for _, x := range w[:n] {
		size = math.Hypot(size, cmplx.Abs(x))
	}
	if !(size > 1e-280 && size < 1e280 && cmplx.Abs(w[n]) < 1e280) {
		return math.Inf(1), nil
	}
	if miss = cmplx.Abs(w[n]) / size / (e.Tolerance * fraction); miss > 1 {
		return miss, nil
	}
	e.steps = append(e.steps, step{
		rounding:   e.logNorm + math.Log(epsilon(e.spec.DType)*(1+fraction*cmplx.Abs(e.t)*h.norm)),
		truncation: e.logNorm + shift + math.Log(cmplx.Abs(w[n])),
		left:       e.left, fraction: fraction,
	})
	e.left, e.logGrowth = e.left-fraction, e.logGrowth+shift+math.Log(size)
	e.logNorm = math.Log(e.start) + e.logGrowth
	e.direction, err = e.vector(0, weights.Slice(0, 0, n, 1).Scale(1/size))
	return miss, err
}

// errorBound returns the relative error if that of each step grew as fast as anything can.
func (e *evolution) errorBound() (bound float64) {
	for _, s := range e.steps {
		after := s.left - s.fraction
		if e.general && e.rate > 0 {
			after = s.left // The estimate did not count growth within the step.
		}
		bound += math.Exp(s.rounding+e.rate*s.left-e.logNorm) + math.Exp(s.truncation+e.rate*after-e.logNorm)
	}
	return bound
}
