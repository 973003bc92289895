package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/strided"
)

// axis is a loop, with its step in the result and then in each operand.
type axis struct {
	size int
	step []int
}

// nest is loops, fastest first.
type nest []axis

// nestOf takes the steps of C and of the first operands of A and B.
func nestOf(axes []dotgeneral.Axis, operands int) nest {
	n := make(nest, len(axes))
	for i, x := range axes {
		n[i] = axis{x.Size, []int{x.C, x.A, x.B}[:1+operands]}
	}
	return n
}

func (n nest) count() int {
	count := 1
	for _, x := range n {
		count *= x.size
	}
	return count
}

// elements returns how many of tensor t the loops visit.
func (n nest) elements(t int) float64 {
	count := 1.0
	for _, x := range n {
		if x.step[t] != 0 {
			count *= float64(x.size)
		}
	}
	return count
}

// distance orders axes by their step in tensor t. Those that it lacks come last.
func (x axis) distance(t int) int { return cmp.Or(ints.Abs(x.step[t]), math.MaxInt) }

// nearest returns the least distance of an axis in tensor t.
func (n nest) nearest(t int) int {
	least := math.MaxInt
	for _, x := range n {
		least = min(least, x.distance(t))
	}
	return least
}

// ordered returns as few loops as can be, in the order of tensor t's memory.
func (n nest) ordered(t int) nest {
	sorted := slices.DeleteFunc(slices.Clone(n), func(x axis) bool { return x.size == 1 })
	slices.SortStableFunc(sorted, func(x, y axis) int {
		order := cmp.Compare(x.distance(t), y.distance(t))
		for other := 0; order == 0 && other < len(x.step); other++ {
			order = cmp.Compare(x.distance(other), y.distance(other))
		}
		return order
	})
	return strided.Fuse(sorted, func(x, y axis) (axis, bool) {
		return axis{size: x.size * y.size, step: x.step}, x.precedes(y)
	})
}

func (x axis) precedes(y axis) bool {
	return slices.EqualFunc(x.step, y.step, func(a, b int) bool { return a*x.size == b })
}

// offset returns where a position of the loops lies in tensor t.
func (n nest) offset(t, position int) (offset int) {
	position = min(position, n.count()-1)
	for _, x := range n {
		offset += position % x.size * x.step[t]
		position /= x.size
	}
	return offset
}

// needsWide reports whether a position in one of the nests, or an offset that they
// reach together, could pass 31 bits.
func needsWide(nests ...nest) bool {
	all := slices.Concat(nests...)
	if len(all) == 0 {
		return false
	}
	for t := range all[0].step {
		span := 0.0
		for _, x := range all {
			span += float64(x.size-1) * math.Abs(float64(x.step[t]))
		}
		if span > math.MaxInt32 {
			return true
		}
	}
	return slices.ContainsFunc(nests, func(n nest) bool { return n.count() > math.MaxInt32 })
}
