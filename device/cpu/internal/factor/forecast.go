package factor

import (
	"math"
	"slices"
)

// forecast says when to check a Lanczos search, which takes a decomposition, and when to give it up.
// It affects only speed. The pivots of a step are about half of the greatest value that is still
// unknown, so each step gains what two more degrees of a Chebyshev polynomial do at that distance.
type forecast struct {
	count     int
	precision float64
	pivots    []float64 // the diagonal of the projected matrix

	first, last float64 // estimates of the values that are sought
	gained      float64 // the logarithm of last over the worst residual
	checks      int
}

// level returns the mean logarithm of the pivots, so many steps ago.
func (f *forecast) level(ago int) (mean float64) {
	for _, x := range f.pivots[len(f.pivots)-(ago+1)*lanczosWidth:][:lanczosWidth] {
		mean += math.Log(x+negligible) / lanczosWidth
	}
	return mean
}

// gain returns that of a step whose pivots are at the given level.
func (f *forecast) gain(level float64) float64 {
	const caution = 0.95
	return caution * 2 * math.Acosh(max(1, f.last*math.Exp(-level)/2))
}

func (f *forecast) wanted() float64 { return math.Log(f.last/(f.precision*f.first)) - f.gained }

// converged counts a step, and reports whether that should have been enough.
func (f *forecast) converged() bool {
	if len(f.pivots) < f.count {
		return false
	}
	if f.checks == 0 {
		sorted := slices.Sorted(slices.Values(f.pivots))
		f.first, f.last = sorted[len(sorted)-1], sorted[len(sorted)-f.count]
	}
	f.gained += f.gain(f.level(0))
	return f.wanted() <= 0
}

// hopeful reports whether so many more steps would do, if the pivots went on falling as they have.
func (f *forecast) hopeful(steps int) bool {
	if len(f.pivots) < f.count+2*lanczosWidth {
		return true
	}
	level, wanted := f.level(0), f.wanted()
	fall := max(0, f.level(2)-level) / 2
	for step := range steps {
		wanted -= f.gain(level - fall*float64(step+1))
	}
	return wanted <= 0
}

// correct takes what a failed check has found, and reports whether to go on.
func (f *forecast) correct(first, last, residual float64) bool {
	const mostChecks = 5
	f.first, f.last = first, max(last, f.precision*first)
	f.gained = math.Log(f.last / residual)
	f.checks++
	return f.checks < mostChecks
}
