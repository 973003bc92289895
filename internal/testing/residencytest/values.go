package residencytest

import (
	"context"
	"math"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

type value = *graph.Value

// size is that of each axis of a function's two matrices.
const size = 4

// function is checked eagerly, under Jit, and as a program on symbolic sizes.
type function struct {
	name string
	f    func(x, y value) value
	// waits is how many scalars must come to the host, or -1 for any number.
	waits int
}

var functions = []function{
	{"Elementwise", func(x, y value) value { return x.Scale(2).Tanh().Add(y).Max().Mul(x.ShapeOf(1)) }, 0},
	{"Views", func(x, y value) value {
		return graph.Concatenate(0, graph.Stack(0, x.CumSum(1)).Reshape(-1), x.Transpose(1, 0).Reshape(-1), y.ExtractDiag(0, 1).Pad(0, 1, 2))
	}, 0},
	{"Truncate", func(x, y value) value { return x.DynamicTruncate(y.Abs().Max().Scale(2), 1).Neg() }, 1},
	{"Norm", func(x, y value) value { return linalg.Norm(x.Scale(1e300)).Add(linalg.Norm(y.Slice(0, 0, 0, 1))) }, 0},
	{"GradSum", ad.Grad(func(x, _ value) value { return x.Sum() }), 0},
	{"GradTrace", ad.Grad(func(x, _ value) value { return einsum.Apply("ii", x) }), 0},
	{"GradUnused", func(x, y value) value { return ad.Grad(func(_, y value) value { return y.Sum() })(x, y).Add(y) }, 0},
	{"GradEinsum", ad.Grad(func(x, y value) value { return einsum.Apply("ij,jk,ki", x, y, x) }), 0},
	{"Hessian", ad.Jacobian(ad.Grad(func(x, y value) value { return x.Mul(x).Mul(y).Sum() })), 0},
	{"Remat", ad.Grad(ad.Remat(func(x, y value) value { return x.MatMul(y).Max() })), 0},
	{"Cond", func(x, y value) value {
		return control.Cond(x.Max().Greater(graph.Scalar(0)), x.Neg, func() value { return y })
	}, 1},
	{"While", count, 11},
	{"Scan", scan, 0},
	{"EmptyScan", func(x, y value) value { return scan(x.Slice(0, 0, 0, 1), y) }, 0},
	{"GradScan", ad.Grad(func(x, y value) value { return scan(x, y).Sum() }), 0},
	{"GradSliced", ad.Grad(func(x, y value) value { return slicedPlan().Apply(x, y, x).Sum() }), 0},
	{"GradScaled", ad.Grad(func(x, y value) value {
		mantissa, exponent := slicedPlan().ApplyScaled(x.Scale(1e200), y, x.Scale(1e200))
		return mantissa.Abs().Sum().Log().Add(exponent.Scale(math.Ln2))
	}), -1},
	{"Network", func(x, y value) value {
		i, j, k := network.NewIndex(size), network.NewIndex(size), network.NewIndex(size)
		return network.Contract(network.New(x, i, j), network.New(y, j, k)).At(i, 1).Value()
	}, 0},
	{"Symmetric", fermions, 0},
	{"GradSymmetric", ad.Grad(func(x, y value) value { return fermions(x, y).Sum() }), 0},
}

// fermions takes the elements of blocks from two matrices, and contracts them with signs.
func fermions(x, y value) value {
	group := symmetry.Group{symmetry.Fermions(symmetry.Z(2, "parity"))}
	space, err := symmetry.NewSpace(group, symmetry.Sector{Dim: 1}, symmetry.Sector{Charge: symmetry.Charge{1}, Dim: size - 1})
	if err != nil {
		return graph.Fail("fermions", err)
	}
	i := network.NewSymmetricIndex(space)
	j, k := i.Similar(), i.Similar()
	blocks := func(v value, row, col network.Leg) *network.Tensor {
		return network.Zeros(f64, nil, row, col).Map(func(stored value) value {
			return v.Reshape(-1).SliceSym(0, graph.Size(0), stored.Dim(0), 1)
		})
	}
	return blocks(x, j.Out(), i.In()).Mul(blocks(y, k.In(), j.Out()).Conj()).Permute(k, i).Dense().Value()
}

// count takes ten steps from a constant.
func count(x, y value) value {
	out, err := control.While(
		func(c []value) value { return c[0].Less(y.ShapeOf(0).Scale(2.5)) },
		func(c []value) []value { return []value{c[0].Add(graph.Scalar(1)), c[1].MatMul(y)} },
		x.Sum().Scale(0), x)
	if err != nil {
		return graph.Fail("count", err)
	}
	return out[1]
}

// scan starts from a constant.
func scan(x, y value) value {
	_, ys, err := control.Scan(func(c, row []value) (next, ys []value) {
		next = []value{c[0].Add(row[0].Sum())}
		return next, []value{y.Mul(next[0])}
	}, []value{graph.Scalar(1.0)}, []value{x})
	if err != nil {
		return graph.Fail("scan", err)
	}
	return ys[0]
}

// slicedPlan is made for the CPU, and follows its operands. If it fails, so does its use.
func slicedPlan() *einsum.Plan {
	expr, _ := einsum.Parse("ij,jk,kl")
	spec := tensor.Spec{DType: f64, Shape: []int{size, size}}
	plan, _ := einsum.NewPlan(context.Background(), expr, []tensor.Spec{spec, spec, spec}, einsum.Options{Sliced: []int{'j', 'l'}})
	return plan
}

func eager(tensors []*tensor.Tensor) []value {
	return lists.Map(tensors, func(t *tensor.Tensor) value { return graph.Eager(nil, t) })
}

func (c function) test(s suite) {
	host := s.random(f64, []int{size, size}, []int{size, size})
	operands := s.upload(host...)
	call := func(f func(x, y value) value, operands []*tensor.Tensor) *tensor.Tensor {
		in := eager(operands)
		return s.must(f(in[0], in[1]).Tensor())
	}
	want := call(c.f, host)
	var got *tensor.Tensor
	for _, f := range []func(x, y value) value{c.f, ad.Jit(c.f)} {
		call(f, operands) // A program sends the constants that it holds, once.
		s.stays(c.waits, func() { got = call(f, operands) })
		s.same(got, want)
	}
	x, y := graph.SymbolicInput(f64, 2), graph.SymbolicInput(f64, 2)
	program, err := engine.Compile(c.f(x, y))
	s.check(err)
	bound, err := engine.New(engine.Options{Backend: s.gpu}).Bind(s.Context(), program, engine.Bind(x, operands[0]), engine.Bind(y, operands[1]))
	s.check(err)
	// Freeing a result must not harm the next run.
	for range 2 {
		s.stays(c.waits, func() {
			out, err := bound.Run(s.Context())
			s.check(err)
			got = out[0]
		})
		s.same(got, want)
		s.check(got.Free())
	}
}

// constants uses one constant on the device and on the host, eagerly and in a program.
func (s suite) constants() {
	host := s.random(tensor.Complex128, []int{3, 3})
	in := eager(append(s.upload(host...), host...))
	i, j := network.NewIndex(3), network.NewIndex(3)
	delta := network.Delta(f64, i, j)
	reversed := delta.Value().Slice(0, 2, -1, -1).Mul(in[0].ShapeOf(0)).Slice(1, 2, -1, -1)
	want := s.must(in[1].Add(reversed).Tensor())
	s.same(s.must(in[0].Add(reversed).Tensor()), want)

	program, err := engine.Compile(graph.Data(s.must(in[0].Tensor())).Add(reversed))
	s.check(err)
	out, err := engine.New(engine.Options{Backend: s.gpu}).Run(s.Context(), program)
	s.check(err)
	s.same(out[0], want)

	var traces [2]complex128
	for k, v := range in {
		traces[k], err = network.New(v, i, j).Mul(delta).Item()
		s.check(err)
	}
	s.same(s.upload(tensor.Scalar(traces[0]))[0], tensor.Scalar(traces[1]))

	var tape ad.Tape
	w := tape.Variable(in[0])
	s.stays(0, func() { s.check(tape.Backward(w.Value().Sum().Real())) })
	if device.Of(s.must(w.Grad().Tensor())) == nil {
		s.Error("a variable's gradient is on the host")
	}
}
