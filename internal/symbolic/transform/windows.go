package transform

import (
	"cmp"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
)

// The cotangent of a part of a tensor is as large as the whole, so adding those of n parts one by
// one takes quadratic time. Reverse mode collects the parts, and joins them once.

// windowed is an op that may give consecutive positions along an axis of its input.
type windowed interface {
	Window() (axis, start, stop int, ok bool)
}

// window is the cotangent of the positions from start up to stop.
type window struct {
	start, stop int
	cotangent   value
}

// windows holds cotangents of parts of one value, along one axis.
type windows struct {
	parts     []window
	positions int
}

// pending has the windows of each value, by axis, that are not yet in its cotangent.
type pending map[value][]windows

// postpone takes the cotangent of s if that is a window, and reports whether it has.
func (p pending) postpone(s *step, cotangent value, known sums) bool {
	op, ok := s.Op().(windowed)
	if !ok || len(s.in) != 1 || s.rules.VJP != nil || s.rules.JVP != nil || !opkit.IsConcrete(s.in[0]) {
		return false
	}
	axis, start, stop, ok := op.Window()
	if !ok {
		return false
	}
	whole := s.in[0]
	if p[whole] == nil {
		p[whole] = make([]windows, whole.Rank())
	}
	w := &p[whole][axis]
	w.parts, w.positions = append(w.parts, window{start, stop, cotangent}), w.positions+stop-start
	// Waiting longer would keep more than the whole in memory.
	if size, _ := whole.Dim(axis).Int(); w.positions >= size {
		w.join(whole, axis, known)
	}
	return true
}

// settle adds all that is pending for some values to their cotangents.
func (p pending) settle(values []value, known sums) {
	for _, v := range values {
		for axis := range p[v] {
			p[v][axis].join(v, axis, known)
		}
		delete(p, v)
	}
}

// join adds the parts to the cotangent of whole, in layers of parts that do not overlap.
func (w *windows) join(whole value, axis int, known sums) {
	slices.SortStableFunc(w.parts, func(a, b window) int { return cmp.Or(a.start-b.start, a.stop-b.stop) })
	size, _ := whole.Dim(axis).Int()
	for parts := w.parts; len(parts) > 0; {
		var layer, rest []window
		for _, part := range parts {
			switch last := len(layer) - 1; {
			case last < 0 || layer[last].stop <= part.start:
				layer = append(layer, part)
			case layer[last].start == part.start && layer[last].stop == part.stop:
				layer[last].cotangent = layer[last].cotangent.Add(part.cotangent)
			default:
				rest = append(rest, part)
			}
		}
		known[whole], parts = opkit.Plus(known[whole], spread(layer, axis, size)), rest
	}
	*w = windows{}
}

// spread returns sorted parts in their places along an axis of the given size, among zeros.
func spread(parts []window, axis, size int) value {
	first := parts[0]
	if len(parts) == 1 {
		return first.cotangent.Pad(axis, first.start, size-first.stop)
	}
	var pieces []value
	var end int
	for _, part := range append(parts, window{start: size}) {
		if shape := first.cotangent.Dims(); end < part.start {
			shape[axis] = graph.Size(part.start - end)
			pieces = append(pieces, opkit.Zeros(first.cotangent.DType(), shape))
		}
		if end = part.stop; part.cotangent != nil {
			pieces = append(pieces, part.cotangent)
		}
	}
	return graph.Concatenate(axis, pieces...)
}
