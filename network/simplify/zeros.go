package simplify

import "slices"

// narrow removes the values of one of t's labels at which t is all zeros.
func (n *net[T]) narrow(t *node[T]) bool {
	if !slices.Contains(t.data, n.zero) {
		return false
	}
	if len(t.labels) == 0 {
		n.vanishes = true
	}
	for _, l := range t.labels {
		allowed, stride := make([]bool, l.size), t.stride(l)
		for i, count := 0, 0; i < len(t.data) && count < l.size; i++ {
			if t.data[i] != n.zero && !allowed[i/stride%l.size] {
				allowed[i/stride%l.size] = true
				count++
			}
		}
		switch values := slices.DeleteFunc(upTo(l.size), func(v int) bool { return !allowed[v] }); len(values) {
		case l.size:
			continue
		case 0:
			n.vanishes = true
		default:
			n.replace(l, &label[T]{size: len(values)}, values)
		}
		return true
	}
	return n.vanishes
}

// tie makes one label of two whose values t pairs off. Every value is allowed, as narrow came first.
func (n *net[T]) tie(t *node[T]) bool {
	if !slices.Contains(t.data, n.zero) {
		return false
	}
	for axis, a := range t.labels {
		for _, b := range t.labels[:axis] {
			if a.size != b.size {
				continue
			}
			stays, goes := a, b
			if len(a.holders) < len(b.holders) {
				stays, goes = b, a
			}
			if via := n.pairing(t, stays, goes); via != nil {
				n.replace(goes, stays, via)
				return true
			}
		}
	}
	return false
}

// pairing returns the only value of b that t allows with each of a, or nil if there are more.
func (n *net[T]) pairing(t *node[T], a, b *label[T]) []int {
	via, strideA, strideB := slices.Repeat([]int{-1}, a.size), t.stride(a), t.stride(b)
	for i, x := range t.data {
		if x == n.zero {
			continue
		}
		from, to := i/strideA%a.size, i/strideB%b.size
		if via[from] >= 0 && via[from] != to {
			return nil
		}
		via[from] = to
	}
	return via
}

// replace puts parent in the place of l, whose value is via[i] where the parent's is i.
func (n *net[T]) replace(l, parent *label[T], via []int) {
	l.parent, l.via, parent.open = parent, via, parent.open || l.open
	for _, t := range slices.Clone(l.holders) {
		labels, axis := slices.Clone(t.labels), slices.Index(t.labels, l)
		start, stride := 0, t.stride(l)
		switch labels[axis] = parent; {
		case parent.size == 1:
			start = via[0] * stride
			fallthrough
		case slices.Contains(t.labels, parent):
			labels = slices.Delete(labels, axis, axis+1)
		}
		from := offsets(labels, func(m *label[T], value int) int {
			if m == parent {
				return value*t.stride(m) + via[value]*stride
			}
			return value * t.stride(m)
		})
		data := make([]T, len(from))
		for i, offset := range from {
			data[i] = t.data[start+offset]
		}
		n.remove(t)
		n.insert(labels, data)
	}
}
