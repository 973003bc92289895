package pathopt

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
)

// Limit bounds the memory of one slice, in elements. A zero field is no bound.
type Limit struct {
	Size float64 // the largest result of a step: see [Tree.Log2Size]
	Peak float64 // all the results held at once: see [Tree.Log2Peak]

	_ struct{} // so that literals name their fields, and more can be added
}

// maxSliceBits is log2 of the most slices that a limit may call for.
const maxSliceBits = 1000

func (l Limit) check() error {
	if !(l.Size >= 0 && l.Peak >= 0) {
		return fmt.Errorf("pathopt: the limit %+v is negative or NaN", l)
	}
	return nil
}

// bits returns log2 of the bounds, with a margin for rounding.
func (l Limit) bits() (size, peak float64) {
	log2 := func(bound float64) float64 {
		if bound == 0 {
			return math.Inf(1)
		}
		return math.Log2(bound) + 1e-11
	}
	return log2(l.Size), log2(l.Peak)
}

// excess returns log2 of the factor by which t is over the limit.
func (l Limit) excess(t *Tree) float64 {
	size, peak := l.bits()
	return max(t.size-size, t.peak-peak)
}

// Slice returns t with more labels sliced, output labels among them, so that it
// is within limit. It keeps the path, and picks labels that add few
// multiply-adds. A tree that fits is returned as it is.
//
// The error wraps [ErrTooLarge] if no slicing fits, or if it would take over
// 2^1000 slices.
func Slice(ctx context.Context, t *Tree, limit Limit) (*Tree, error) {
	if !t.made() {
		return nil, errNoTree
	}
	if err := limit.check(); err != nil {
		return nil, err
	}
	m := newMeter(ctx)
	fitted := limit.fit(t, m, patientWork)
	if m.err != nil {
		return nil, m.err
	}
	if fitted == nil {
		return nil, limit.refusal(t)
	}
	return fitted, nil
}

// patientWork is how long Slice goes on picking one label at a time.
const patientWork = 2e8

// fit slices t to be within the limit. It returns nil if it cannot, or if m
// fails. After the given work, it picks many labels at a time.
func (l Limit) fit(t *Tree, m *meter, patience int64) *Tree {
	for start := m.work; l.excess(t) > 0; {
		if m.stopped(); m.err != nil || t.slices+l.excess(t) > maxSliceBits {
			return nil
		}
		more := l.pick(t, m, m.work-start > patience)
		if len(more) == 0 {
			return nil
		}
		if t = newTree(t.whole, t.merges, append(more, t.sliced...)...); t.slices > maxSliceBits {
			return nil
		}
	}
	return t
}

func (l Limit) refusal(t *Tree) error {
	size, peak := l.bits()
	what, has, bound := "largest intermediate", t.size, size
	if t.peak-peak > t.size-size {
		what, has, bound = "peak", t.peak, peak
	}
	return fmt.Errorf("%w: its %s is 2^%.1f elements, and no slicing into at most 2^%d slices brings that within 2^%.1f",
		ErrTooLarge, what, has, maxSliceBits, bound)
}

// offender is a step whose result should shrink.
type offender struct {
	step   int
	excess float64 // by how many bits
	weight float64
}

// offenders returns the results that are too large, or if there are none, those
// that are held at the peak.
func (l Limit) offenders(t *Tree) []offender {
	var list []offender
	size, peak := l.bits()
	if t.size > size {
		for i, c := range t.costs {
			if excess := c.size.log2() - size; excess > 0 {
				list = append(list, offender{i, excess, excess})
			}
		}
		return list
	}
	_, at := t.findPeak()
	hold := func(step int) {
		if 0 <= step && step <= at {
			list = append(list, offender{step, t.peak - peak, math.Exp2(t.costs[step].size.log2() - t.peak)})
		}
	}
	hold(at)
	for _, m := range t.merges[at:] {
		for _, in := range inputs(&m) {
			if step := int(in) - len(t.net.terms); step != at {
				hold(step)
			}
		}
	}
	return list
}

// pick returns the label that removes the most excess for the multiply-adds that
// it adds, if any does. With many, it returns enough to mend every offender.
func (l Limit) pick(t *Tree, m *meter, many bool) []int32 {
	n, info := len(t.net.terms), t.net.labels
	labels := t.labels()
	share := make([]float64, len(info)) // of the multiply-adds
	lastStep := filled(len(info), none)
	for i, step := range t.merges {
		flops := math.Exp2(t.costs[i].flops.log2() + t.slices - max(t.flops, 0))
		for _, in := range inputs(&step) {
			for _, k := range labels[in] {
				if lastStep[k] != int32(i) {
					lastStep[k] = int32(i)
					share[k] += flops
				}
			}
			m.spend(scoreWork + 30*len(labels[in]))
		}
	}
	offenders := l.offenders(t)
	gain := make([]float64, len(info))
	for _, o := range offenders {
		for _, k := range labels[n+o.step] {
			gain[k] += o.weight * min(o.excess, info[k].bits)
		}
	}
	var ranked []int32
	for k := range gain {
		if gain[k] > 0 {
			gain[k] /= 0.05 + math.Log2(share[k]+max(0, 1-share[k])*math.Exp2(info[k].bits))
			ranked = append(ranked, int32(k))
		}
	}
	byGain := func(a, b int32) int { return cmp.Or(cmp.Compare(gain[b], gain[a]), cmp.Compare(a, b)) }
	if len(ranked) == 0 {
		return nil
	} else if !many {
		return []int32{slices.MinFunc(ranked, byGain)}
	}
	var picked []int32
	taken := make([]bool, len(info))
	for _, o := range offenders {
		own := labels[n+o.step]
		for _, k := range own {
			if taken[k] {
				o.excess -= info[k].bits
			}
		}
		if o.excess <= 0 || o.weight < 0.5/float64(len(offenders)) && len(picked) > 0 {
			continue
		}
		slices.SortFunc(own, byGain)
		for _, k := range own {
			if o.excess > 0 && !taken[k] && gain[k] > 0 {
				picked, taken[k] = append(picked, k), true
				o.excess -= info[k].bits
			}
		}
	}
	return picked
}
