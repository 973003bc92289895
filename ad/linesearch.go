package ad

import (
	"math"

	"gonum.org/v1/gonum/optimize"
)

// lineSearch finds a step that meets Wolfe's conditions. Unlike gonum's, it backs away from a loss
// that is not finite, and where losses differ by rounding errors alone it goes by the slope, as
// Hager and Zhang do.
type lineSearch struct {
	epsilon           float64
	origin, low, high trial // A good step lies between low and high.
	step              float64
	setbacks          int
}

type trial struct{ step, loss, slope float64 }

const (
	leastDecrease, mostSlope = 1e-4, 0.9
	// maxSetbacks bounds the trials within a bracket, each of which may cost a user minutes.
	maxSetbacks = 12
)

// blur returns the difference between two losses that says nothing.
func blur(loss, epsilon float64) float64 { return 16 * epsilon * math.Abs(loss) }

func (l *lineSearch) Init(loss, slope, step float64) optimize.Operation {
	start := trial{0, loss, slope}
	*l = lineSearch{epsilon: l.epsilon, origin: start, low: start, high: trial{step: math.Inf(1)}, step: step}
	return optimize.FuncEvaluation | optimize.GradEvaluation
}

func (l *lineSearch) Iterate(loss, slope float64) (optimize.Operation, float64, error) {
	o, t := l.origin, trial{l.step, loss, slope}
	lower := loss <= o.loss+leastDecrease*t.step*o.slope || loss <= o.loss+blur(o.loss, l.epsilon) && slope <= -mostSlope*o.slope
	switch {
	case !lower:
		l.high = t
	case slope >= mostSlope*o.slope:
		return optimize.MajorIteration, t.step, nil
	default:
		l.low = t
	}
	if math.IsInf(l.high.step, 1) {
		l.step *= 4
	} else if l.setbacks++; l.setbacks > maxSetbacks {
		return optimize.NoOperation, t.step, optimize.ErrLinesearcherFailure
	} else {
		l.step = l.low.toward(l.high)
	}
	return optimize.FuncEvaluation | optimize.GradEvaluation, l.step, nil
}

// toward returns the least point of the cubic through a and b, kept well between them.
func (a trial) toward(b trial) float64 {
	width := b.step - a.step
	mean := a.slope + b.slope - 3*(b.loss-a.loss)/width
	root := math.Sqrt(mean*mean - a.slope*b.slope)
	share := 1 - (b.slope+root-mean)/(b.slope-a.slope+2*root)
	if math.IsNaN(share) {
		share = 0.25
	}
	return a.step + width*min(max(share, 0.05), 0.75)
}
