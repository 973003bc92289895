package emit

import (
	"slices"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// StableHLO cannot fail. So a block that could has a status, the number of its first
// failure or 0, which it hands on as one more result.

var statusSpec = tensor.Spec{DType: tensor.Int32}

func (e *emitter) statusOrZero() value {
	if e.status == nil {
		return e.fill(statusSpec, 0)
	}
	return *e.status
}

// report takes in the status of what has just been written.
func (e *emitter) report(status value) {
	if e.status != nil {
		status = e.apply("select", e.test(*e.status, "EQ", 0), status, *e.status)
	}
	e.status = &status
}

func (e *emitter) failIf(condition value, failure error) {
	e.failures = append(e.failures, failure)
	e.report(e.replace(e.fill(statusSpec, 0), condition, float64(len(e.failures))))
}

func (e *emitter) cond(s *step, branches [2]transform.Branch, in []value) (_ []value, err error) {
	blocks, results := [2]*block{e.newBlock(), e.newBlock()}, [2][]value{}
	for i, b := range branches {
		if e.within(blocks[i], func() { results[i], err = e.call(b.Function, lists.At(in, b.Args)) }); err != nil {
			return nil, err
		}
	}
	out, mayFail := s.out, blocks[0].status != nil || blocks[1].status != nil
	if mayFail {
		out = append(slices.Clip(out), statusSpec)
	}
	region := func(i int) string {
		return e.close(blocks[i], nil, func() []value {
			if mayFail {
				return append(results[i], e.statusOrZero())
			}
			return results[i]
		})
	}
	chosen := e.general("if", out, []value{e.any(in[0])}, []string{region(1), region(0)})
	if mayFail {
		e.report(chosen[len(s.out)])
	}
	return chosen[:len(s.out)], nil
}

// loop writes a while whose state is the carries, the ys, the number of steps taken, and
// a status if the body has one. Its xs and ys have the steps first, so each is compact.
func (e *emitter) loop(s *step, l transform.Loop, in []value) (_ []value, err error) {
	n, isWhile, taken := l.Length, l.Overrun != nil, len(s.out)
	xs := lists.Map(in[l.Carries:][:l.Xs], func(x value) value {
		n = x.Shape[x.rank()-1]
		return e.moveAxis(x, x.rank()-1, 0)
	})
	init := slices.Clone(in[:l.Carries])
	for _, y := range s.out[l.Carries:] {
		init = append(init, e.fill(tensor.Spec{DType: y.DType, Shape: slices.Insert(slices.Clone(y.Shape[:len(y.Shape)-1]), 0, n)}, 0))
	}
	last := init
	if n > 0 || isWhile {
		init = append(init, e.index(0))
		body, state := e.newBlock(), lists.Map(specs(init), e.fresh)
		var next []value
		if e.within(body, func() { next, err = e.loopStep(l, n, state, xs, in[l.Carries+l.Xs:]) }); err != nil {
			return nil, err
		}
		if body.status != nil {
			init, state, next = append(init, e.fill(statusSpec, 0)), append(state, e.fresh(statusSpec)), append(next, *body.status)
		}
		test := e.region(specs(init), func(state []value) []value {
			more := e.compare("LT", state[taken], e.index(n))
			if isWhile {
				more = e.apply("and", more, e.any(state[0]))
			}
			if body.status != nil {
				more = e.apply("and", more, e.test(state[taken+1], "EQ", 0))
			}
			return []value{more}
		})
		last = e.general("while", specs(init), init, []string{test, e.close(body, state, func() []value { return next })})
		if body.status != nil {
			e.report(last[taken+1])
		}
	}
	if isWhile {
		e.failIf(e.any(last[0]), s.error(l.Overrun))
	}
	for i := l.Carries; i < taken; i++ {
		last[i] = e.moveAxis(last[i], 0, last[i].rank()-1)
	}
	return last[:taken], nil
}

// loopStep returns the next state, but for its status.
func (e *emitter) loopStep(l transform.Loop, n int, state, xs, constants []value) ([]value, error) {
	taken := state[len(state)-1]
	position := taken
	if l.Reverse {
		position = e.apply("subtract", e.index(n-1), taken)
	}
	corner := func(stack value) []value {
		return append([]value{position}, slices.Repeat([]value{e.index(0)}, stack.rank()-1)...)
	}
	x := lists.Map(xs, func(stack value) value {
		shape := with(stack.Shape, 0, 1)
		return e.reshape(e.op("dynamic_slice", stack.shaped(shape), append([]value{stack}, corner(stack)...), array("slice_sizes", shape)), shape[1:])
	})
	next, err := e.call(l.Body, slices.Concat(state[:l.Carries], x, constants))
	if err != nil {
		return nil, err
	}
	for i := l.Carries; i < len(next); i++ {
		stack := state[i]
		next[i] = e.op("dynamic_update_slice", stack.Spec, append([]value{stack, e.reshape(next[i], with(stack.Shape, 0, 1))}, corner(stack)...))
	}
	return append(next, e.apply("add", taken, e.index(1))), nil
}
