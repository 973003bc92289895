package contract

import (
	"math"
	"slices"

	"github.com/tfx/tfx/internal/base/lists"
)

// A contraction is linear in each operand, so all its derivatives are contractions too. A
// walk takes them step by step, in an arithmetic that does not overflow or underflow.
//
// It numbers the cotangent of the result after the operands, as one more of them. That
// closes the network, and the gradient of the closed network for it is the result.

// Arithmetic is the operations on tensors with labels. After a failure, they give nil.
type Arithmetic[T any] interface {
	// Contract keeps those of labels that a or b has. If b is nil, it sums a.
	Contract(a, b *T, labels []int) *T
	// Add is told whether the sum is one of a long sequence.
	Add(a, b *T, long bool) *T
	Err() error
}

// jet is a tensor with its derivatives along some directions. The bits of an index tell
// along which, so a jet with no directions has only the tensor. Nil stands for zero.
type jet[T any] []*T

// walkOrder is what all walks through a loop have in common.
type walkOrder struct {
	*loop
	orders *AxisOrders
	// For each level, its steps and its operands.
	stepsAt, operandsAt [][]int
}

func newWalkOrder(l *loop) *walkOrder {
	r := &walkOrder{l, l.body.Orders(), make([][]int, len(l.Labels)+1), make([][]int, len(l.Labels)+1)}
	for id, level := range l.levels {
		if step := id - len(l.body.Operands); step >= 0 {
			r.stepsAt[level] = append(r.stepsAt[level], step)
		} else {
			r.operandsAt[level] = append(r.operandsAt[level], id)
		}
	}
	return r
}

// walk is one pass through the steps of a loop and back.
type walk[T any] struct {
	*walkOrder
	Arithmetic[T]
	// at has the value of each sliced label.
	at Position
	// load returns the part of an operand, or of the cotangent, at the current position.
	load func(operand int) jet[T]
	// emit adds to that part of its gradient, which is differentiated along all directions.
	// The term lacks the labels along which it is constant.
	emit func(operand int, term *T)
	// budget is about the most bytes of one level's intermediates that are kept for the backward pass.
	budget float64

	values, cotangents         []jet[T] // by tensor
	needsValue, needsCotangent []bool
	seed, result               jet[T]
}

// OnlyResult marks the result of a contraction of n operands.
func OnlyResult(n int) []bool { return append(make([]bool, n), true) }

// want readies the walk for the marked gradients, of which the last is the result.
func (w *walk[T]) want(wanted []bool) {
	first, n := len(w.body.Operands), len(w.body.Labels)
	w.values, w.cotangents, w.needsValue, w.needsCotangent = make([]jet[T], n), make([]jet[T], n), make([]bool, n), make([]bool, n)
	copy(w.needsCotangent, wanted[:first])
	for i, st := range w.body.Steps {
		w.needsCotangent[first+i] = slices.ContainsFunc(st.Inputs, func(id int) bool { return w.needsCotangent[id] })
	}
	w.needsValue[n-1] = wanted[first]
	for i, st := range slices.Backward(w.body.Steps) {
		for k, id := range st.Inputs {
			w.needsValue[id] = w.needsValue[first+i] || len(st.Inputs) == 2 && w.needsCotangent[st.Inputs[1-k]]
		}
	}
}

// all emits the gradients, over all slices.
func (w *walk[T]) all() error {
	w.level(len(w.Labels))
	return w.Err()
}

// level takes the steps of level n, all values of the faster labels, and the steps back.
func (w *walk[T]) level(n int) {
	first, root := len(w.body.Operands), len(w.body.Labels)-1
	if w.loadLevel(n); n == w.summed && w.needsCotangent[root] {
		w.seed = w.load(first)
	}
	w.thereAndBack(w.stepsAt[n], func() {
		if n == w.levels[root] {
			w.result, w.cotangents[root] = w.accumulate(w.result, w.values[root]), w.seed
		}
		for i := 0; n > 0 && i < w.Labels[n-1].Size && w.Err() == nil; i++ {
			w.at[w.Labels[n-1].Label] = i
			w.level(n - 1)
		}
	})
	for _, id := range w.operandsAt[n] {
		w.flush(id, &w.cotangents[id])
	}
	if n == w.summed {
		w.flush(first, &w.result)
	}
}

func (w *walk[T]) loadLevel(n int) {
	for _, id := range w.operandsAt[n] {
		if w.needsValue[id] {
			w.values[id] = w.load(id)
		}
	}
}

func (w *walk[T]) flush(operand int, sum *jet[T]) {
	if x := *sum; x != nil && x[len(x)-1] != nil && w.Err() == nil {
		w.emit(operand, x[len(x)-1])
	}
	*sum = nil
}

// thereAndBack takes steps, calls between, and pulls cotangents back through the steps. While
// their results are over the budget, the first half is computed twice, so that the memory
// grows only with the logarithm of their number.
func (w *walk[T]) thereAndBack(steps []int, between func()) {
	first := len(w.body.Operands)
	if len(steps) > 1 && w.needsCotangent[len(w.needsCotangent)-1] && w.body.KeptBytes(steps...) > w.budget {
		half := steps[:len(steps)/2]
		w.forward(half, false)
		w.thereAndBack(steps[len(half):], between)
		for _, i := range half {
			w.values[first+i] = nil
		}
		w.thereAndBack(half, func() {})
		return
	}
	w.forward(steps, w.needsCotangent[len(w.needsCotangent)-1])
	between()
	for _, i := range slices.Backward(steps) {
		inputs, cotangent := w.body.Steps[i].Inputs, w.cotangents[first+i]
		w.values[first+i], w.cotangents[first+i] = nil, nil
		for k, id := range inputs {
			if !w.needsCotangent[id] {
				continue
			}
			term := cotangent
			if len(inputs) == 2 {
				term = w.product(cotangent, w.values[inputs[1-k]], w.orders.Order[id])
			}
			w.cotangents[id] = w.accumulate(w.cotangents[id], term)
		}
	}
}

// forward takes consecutive steps. Unless it is to keep them, it drops those of their results
// that they read.
func (w *walk[T]) forward(steps []int, keep bool) {
	first := len(w.body.Operands)
	for _, i := range steps {
		inputs, order := w.body.Steps[i].Inputs, w.orders.Order[first+i]
		switch a := w.values[inputs[0]]; {
		case !w.needsValue[first+i]:
		case len(inputs) == 2:
			w.values[first+i] = w.product(a, w.values[inputs[1]], order)
		default:
			sums := make(jet[T], len(a))
			for k, x := range a {
				if x != nil {
					sums[k] = w.Contract(x, nil, order)
				}
			}
			w.values[first+i] = sums
		}
		for _, id := range inputs {
			if !keep && id >= first+steps[0] {
				w.values[id] = nil
			}
		}
	}
}

// product follows Leibniz's rule.
func (w *walk[T]) product(a, b jet[T], labels []int) jet[T] {
	c := make(jet[T], len(a))
	for i, x := range a {
		for j, y := range b {
			if i&j == 0 && x != nil && y != nil {
				c[i|j] = w.plus(c[i|j], w.Contract(x, y, labels), false)
			}
		}
	}
	return c
}

// accumulate adds the term of one more slice to a sum, which may be nil.
func (w *walk[T]) accumulate(sum, term jet[T]) jet[T] {
	if sum == nil {
		return slices.Clone(term)
	}
	for i, x := range term {
		sum[i] = w.plus(sum[i], x, true)
	}
	return sum
}

func (w *walk[T]) plus(a, b *T, long bool) *T {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return w.Add(a, b, long)
}

// slice returns the result at the current position. Only the first n labels have changed since
// the last call, and the steps that depend on none of them are not taken again.
func (w *walk[T]) slice(n int) *T {
	for level := n - 1; level >= 0; level-- {
		w.loadLevel(level)
		w.forward(w.stepsAt[level], false)
	}
	return w.values[len(w.values)-1][0]
}

// newJet returns the jet of an operand, from its value and then its derivative along each direction.
func newJet[T any](layers int, of func(layer int) *T) jet[T] {
	x := make(jet[T], 1<<(layers-1))
	for layer := range layers {
		x[1<<layer>>1] = of(layer)
	}
	return x
}

// Walk returns the wanted gradients of a schedule, in any arithmetic, with nil for zero. Load
// gives an operand or the cotangent in layer 0, and its derivative along a direction in each other.
func Walk[T any](s *Schedule, a Arithmetic[T], layers int, load func(layer, operand int) *T, wanted []bool) ([]*T, error) {
	found := make([]*T, len(wanted))
	w := &walk[T]{walkOrder: newWalkOrder(s.asLoop()), Arithmetic: a, budget: math.Inf(1)}
	w.load = func(operand int) jet[T] { return newJet(layers, func(layer int) *T { return load(layer, operand) }) }
	w.emit = func(operand int, x *T) { found[operand] = x }
	w.want(wanted)
	err := w.all()
	return lists.Pick(found, wanted), err
}
