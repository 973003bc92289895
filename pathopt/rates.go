package pathopt

import "cmp"

// Rates is the model of run time. A step takes a fixed time, plus that of its multiply-adds, plus that
// of the elements of its inputs and its result. A back end supplies the rates for each dtype.
// The zero value stands for float64 on two cores: 10e6 steps, 50e9 multiply-adds and 2.5e9 elements.
type Rates struct {
	Steps, MultiplyAdds, Elements float64 // in a second, each from 1 to 1e18
	// Threads is how many threads reach these rates, or 0 if threads make no difference.
	Threads int

	_ struct{} // so that literals name their fields, and more can be added
}

func (r Rates) orDefault() Rates {
	return cmp.Or(r, Rates{Steps: 10e6, MultiplyAdds: 50e9, Elements: 2.5e9, Threads: 2})
}

func (r Rates) valid() bool {
	return min(r.Steps, r.MultiplyAdds, r.Elements) >= 1 && max(r.Steps, r.MultiplyAdds, r.Elements) <= 1e18 && r.Threads >= 0
}

// traffic returns the cost of moving an element, in multiply-adds.
func (r Rates) traffic() float64 { return r.MultiplyAdds / r.Elements }

// Seconds predicts the time of one step on some threads. A short step gains little from more of them.
func (r Rates) Seconds(multiplyAdds, elements float64, threads int) float64 {
	const half = 45e-6 // the step that gains half of what further threads could give
	r = r.orDefault()
	seconds := 1/r.Steps + multiplyAdds/r.MultiplyAdds + elements/r.Elements
	gain := func(threads int) float64 { return 1 + float64(max(threads-1, 0))/(1+half/seconds) }
	return seconds * (gain(r.Threads) / gain(min(r.Threads, 1)*threads))
}
