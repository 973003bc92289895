package emit

import (
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/transform"
)

// step writes an op that has no definition. The inputs of which it reads only the shape
// may have no name.
func (e *emitter) step(s *step, in []value) ([]value, error) {
	switch op := s.Op.(type) {
	case transform.Branching:
		return e.cond(s, op.Branches(), in)
	case transform.Looping:
		return e.loop(s, op.Loop(), in)
	case lower.Op:
		// Only tfx's own ops can be lowered, so a user's cannot pass for one by its name.
		if v, ok := e.core(s, in); ok {
			return []value{v}, nil
		}
	}
	return nil, s.error(unsupported("StableHLO has no such op, and it does not expand into others"))
}

func attr[T any](op graph.Op, name string) (value T) {
	for _, a := range op.Attrs() {
		if a.Name == name {
			return a.Value.(T)
		}
	}
	return value
}

func (s *step) offset() int { return s.Op.(interface{ Offset([]graph.Meta) int }).Offset(s.in) }

func (e *emitter) core(s *step, in []value) (_ value, ok bool) {
	op, out := s.Op, s.out[0]
	number := func(name string) int { return attr[int](op, name) }
	switch isTie, isBarrier := transform.IsTie(op); {
	case slices.Contains(out.Shape, 0):
		return e.fill(out, 0), true
	case isBarrier:
		return e.barrier(in), true
	case isTie:
		return in[0], true
	}
	switch op.Name() {
	case "identity", "stop_gradient":
		return in[0], true
	case "constant":
		return e.uniform(out, attr[any](op, "value")), true
	case "shape_of":
		return e.fill(out, float64(in[0].Shape[number("axis")])), true
	case "cast":
		return e.cast(in[0], out.DType), true
	case "sum", "max", "min":
		return e.reduce(op.Name(), e.cast(in[0], out.DType), attr[[]int](op, "axes")), true
	case "dot_general":
		return e.dot(op, in, out), true
	case "reshape":
		return e.reshapeColumns(in[0], out.Shape), true
	case "transpose":
		return e.transpose(in[0], attr[[]int](op, "axes")), true
	case "broadcast_in_dim":
		return e.broadcast(in[0], out.Shape, attr[[]int](op, "axes")), true
	case "slice":
		axis := number("axis")
		return e.slice(in[0], axis, s.offset(), out.Shape[axis], number("step")), true
	case "unslice":
		return e.unslice(in[0], out, number("axis"), s.offset(), number("step")), true
	case "pad", "pad_to_match":
		return e.unslice(in[0], out, number("axis"), s.offset(), 1), true
	case "concatenate":
		return e.concatenate(in, out, number("axis")), true
	case "gather":
		return e.gather(s, in[0], in[1], number("axis")), true
	case "scatter_add":
		return e.scatterAdd(s, e.cast(in[0], out.DType), in[1], e.cast(in[2], out.DType), number("axis")), true
	case "cumsum":
		return e.cumSum(e.cast(in[0], out.DType), number("axis")), true
	case "extract_diag":
		return e.extractDiagonal(in[0], number("keep"), number("drop")), true
	case "embed_diag":
		return e.embedDiagonal(in[0], number("repeat"), number("insert")), true
	case "pow":
		in = e.align(in, out)
		if n, known := wholeNumber(in[1].uniform); out.DType.IsInteger() && (!known || n < 0) {
			e.failIf(e.any(e.compare("LT", in[1], e.fill(out, 0))), s.error(device.ErrNegativePower))
		}
		return e.pow(in[0], in[1]), true
	}
	return e.elementwise(op.Name(), in, out)
}

// barrier keeps a compiler from merging rematerialized work with the first computation.
func (e *emitter) barrier(in []value) value {
	if in[0].uniform != nil {
		return in[0]
	}
	in = slices.DeleteFunc(in, func(v value) bool { return v.name == "" })
	return e.general("optimization_barrier", specs(in), in, nil)[0]
}
