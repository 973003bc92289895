package edgetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"testing"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

type (
	value  = *graph.Value
	values = []value
	unary  = func(value) value
)

const (
	f64  = tensor.Float64
	huge = 1 << 40
)

// edges has the edge cases of each type, of which the first is its zero value.
type edges map[reflect.Type][]reflect.Value

func add[T any](e edges, cases ...T) []T {
	return only(e, append(make([]T, 1), cases...)...)
}

// only is add without the zero value, which Go forbids for a Context or a Reader.
func only[T any](e edges, cases ...T) []T {
	for i := range cases {
		e[reflect.TypeFor[T]()] = append(e[reflect.TypeFor[T]()], reflect.ValueOf(&cases[i]).Elem())
	}
	return cases
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func random(dtype tensor.DType, shape ...int) *tensor.Tensor {
	return must(tensor.Random(dtype, 1, shape...))
}

func newEdges(t *testing.T) edges {
	// Strings serve as paths too.
	t.Chdir(t.TempDir())
	e := edges{}
	e.addPlain(t.Context())
	e.addDevices()
	tensors := e.addTensors()
	all := e.addValues(tensors)
	e.addShapes()
	e.addFunctions()
	e.addPrograms(t.Context(), all)
	e.addOptions()
	e.addIterations()
	e.addNetworks()
	e.addContractions(t.Context(), tensors)
	e.addNamedTensors()
	e.addChains()
	e.addPEPS()
	e.addProblems(t.Context())
	e.addFiles(t.Context(), tensors)
	return e
}

// printer is a fmt.State with no flags.
type printer struct{ io.Writer }

func (printer) Width() (int, bool)     { return 0, false }
func (printer) Precision() (int, bool) { return 0, false }
func (printer) Flag(int) bool          { return false }

func (e edges) addPlain(ctx context.Context) {
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	only(e, ctx, ctx, cancelled)
	only[fmt.State](e, printer{io.Discard})
	add(e, 'v', 'x')
	add(e, true)
	add(e, 0, 1, 1, 2, 3, -1, huge, math.MaxInt, math.MinInt)
	add[uint64](e, math.MaxUint64)
	add(e, 2.5, math.NaN(), math.Inf(-1))
	add(e, 1, 1i, complex(math.NaN(), 0), 1e308)
	add(e, "float64", "\xff", "greedy", "...", "ii", "i...,i...", "missing/file")
	add[any](e, 1.5, "text")
	add(e, errors.New("a cause"), error((*graph.Error)(nil)))
	add(e, []float64{1}, []float64{1, 2, 3, 4})
	add(e, []int{0}, []int{1}, []int{-1}, []int{0, 1}, []int{1, 0}, []int{0, 0}, []int{2, 2}, []int{-1, -1}, []int{0, -1},
		[]int{0, huge}, []int{huge, 0, huge}, []int{huge, huge}, []int{math.MaxInt}, []int{math.MinInt})
}

func (e edges) addTensors() []*tensor.Tensor {
	add(e, f64, tensor.Bool, tensor.Complex64, 1<<31)
	add(e, tensor.Spec{DType: f64, Shape: []int{2, 2}}, tensor.Spec{DType: f64, Shape: []int{-1}})
	add[mat.Matrix](e, (*mat.Dense)(nil), new(mat.Dense), new(mat.VecDense), mat.Transpose{}, new(mat.SymDense), (*mat.SymDense)(nil), mat.NewDense(2, 1, nil))
	add[mat.CMatrix](e, (*mat.CDense)(nil), new(mat.CDense), mat.CTranspose{}, mat.ConjTranspose{})
	add[mat.Vector](e, (*mat.VecDense)(nil), new(mat.VecDense), mat.TransposeVec{})
	add(e, new(tensor.Dense[float64]), must(tensor.NewDense[float64]()), must(tensor.NewDense[float64](2, 2)), must(tensor.NewDense[float64](0, huge)))
	return add(e, new(tensor.Tensor), tensor.Scalar(2.0), tensor.Scalar(true), tensor.Scalar(math.NaN()), tensor.Scalar(int64(math.MinInt64)),
		random(f64, 2), random(f64, 2, 2), random(tensor.Complex64, 2, 2), random(tensor.Int32, 2, 2), must(tensor.Zeros(f64, 2, 2)),
		random(f64, 0), random(f64, 0, 0), random(f64, 2, 0), random(f64, 0, 2), random(f64, 0, huge))
}

func (e edges) addDevices() {
	add(e, new(cpu.Backend), cpu.Default())
	add[device.Backend](e, nil, (*cpu.Backend)(nil), new(cpu.Backend), cpu.Default())
	add(e, device.Add, device.Cast, 255)
	// A back end must trust the addresses that it is given, but not their number.
	room := func() unsafe.Pointer { return unsafe.Pointer(new([4]float64)) }
	add(e, []unsafe.Pointer{room()}, []unsafe.Pointer{room(), room()})
	add(e, device.Factorization{Kind: device.Norm, DType: f64, M: 1, N: 1}, device.Factorization{Kind: device.SVD, DType: f64, M: huge},
		device.Factorization{Kind: -1, DType: f64}, device.Factorization{Kind: device.QR, DType: f64, M: -1})
	axes := add(e, []dotgeneral.Axis{{}}, []dotgeneral.Axis{{Size: -1, C: 1}}, []dotgeneral.Axis{{Size: 2, A: 1, B: 1}},
		[]dotgeneral.Axis{{Size: 2, A: -1, C: 1}}, []dotgeneral.Axis{{Size: huge, C: 1}, {Size: huge, C: huge}},
		[]dotgeneral.Axis{{Size: math.MaxInt, A: math.MinInt, C: 1}, {}})
	for _, kept := range axes {
		for _, summed := range axes {
			only(e, dotgeneral.Problem{Kept: kept, Summed: summed})
		}
	}
	for _, s := range add(e, dotgeneral.MaxPlus, dotgeneral.Modulo(1), dotgeneral.Modulo(math.MaxInt64), math.MinInt64) {
		only(e, dotgeneral.Problem{Semiring: s, Beta: 1}, dotgeneral.Problem{Summed: axes[1], Semiring: s})
	}
	only(e, new(dotgeneral.Semiring))
	add[int64](e, -1, 2, math.MinInt64, math.MaxInt64)
	add[device.Kernel](e)
	only(e, dotgeneral.Problem{Alpha: new(complex(math.NaN(), 0))}, dotgeneral.Problem{Alpha: new(2 + 0i), Beta: 3})
	add(e, dotgeneral.Layout{Shape: []int{2}}, dotgeneral.Layout{Shape: []int{2, 0}, Strides: []int{1, 2}}, dotgeneral.Layout{Shape: []int{huge, huge}, Strides: []int{1, 0}})
	add(e, dotgeneral.Config{ContractA: []int{0}}, dotgeneral.Config{ContractA: []int{0}, ContractB: []int{0}, ConjA: true},
		dotgeneral.Config{BatchA: []int{1}, BatchB: []int{1}}, dotgeneral.Config{BatchA: []int{-1}, BatchB: []int{huge}})
	operand := []device.Operand{{DType: f64, Strides: []int{1}}}
	for _, m := range add(e, device.Map{Shape: []int{0}, Operands: operand, Strides: []int{1}, Reduce: device.Add, Reduced: []int{0, 0}},
		device.Map{Shape: []int{2}, Operands: operand, Strides: []int{1}, Reduce: 255},
		device.Map{Shape: []int{2}, Operands: operand, Strides: []int{1}, Terms: []device.Term{{}}}) {
		only(e, &m)
	}
	add[*device.Map](e)
}

func (e edges) addValues(tensors []*tensor.Tensor) values {
	all := values{new(graph.Value), graph.Scalar(2), graph.Scalar(true), graph.Input(f64, 2), graph.SymbolicInput(f64, 2)}
	for _, t := range tensors[2:] {
		all = append(all, graph.Eager(nil, t), graph.Data(t), graph.SymbolicData(t))
	}
	var tape ad.Tape
	tracked, empty := tape.Variable(graph.Eager(nil, random(f64, 2))), tape.Variable(graph.Eager(nil, random(f64, 0)))
	all = add(e, append(all, tracked.Value(), empty.Value(), tracked.Value().Sum(), empty.Value().Sum(), graph.Fail("test", io.EOF),
		graph.Data(random(f64, 2, 2)).DynamicTruncate(graph.Data(tensor.Scalar(0.0)), 0))...)
	add(e, new(ad.Tape), &tape)
	add(e, new(ad.Variable), tape.Variable(nil), tape.Variable(graph.Scalar(1.5)))
	add(e, new(graph.Node), graph.Scalar(1).Node(), graph.Input(f64).Neg().Node())
	add(e, linalg.Factors{Left: graph.Scalar(1)})
	add[values](e)
	for i, v := range all {
		only(e, values{v}, values{v, all[(i+1)%len(all)]})
	}
	x := graph.Input(f64, 2, 2)
	ops := lists.Map(values{x.Neg(), x.Transpose(1, 0), x.MatMul(x), x.Slice(1, 0, 1, 1), x.Sum(), x.Reshape(4), x.Pad(0, 1, 1), x.CumSum(0),
		x.Gather(0, x.ArgMax(0)).Node().Inputs()[0], x.ScatterAdd(0, x.ArgMax(0), x),
		x.PadSym(0, graph.SymbolicInput(f64, 1).Dim(0), graph.Size(0)), linalg.Solve(x, x), linalg.Expm(x)}, func(v value) graph.Op { return v.Node().Op() })
	add(e, ops...)
	return all
}

func (e edges) addShapes() {
	symbol := graph.SymbolicData(random(f64, 2)).Dim(0)
	dims := add(e, graph.Size(1), graph.Size(-1), graph.Size(math.MaxInt), graph.Size(math.MinInt), symbol, symbol.Sub(graph.Size(3)),
		symbol.Div(graph.Size(0)), symbol.Div(symbol.Sub(graph.Size(2))), symbol.Mul(graph.Size(math.MaxInt)))
	add[[]graph.Dim](e)
	add[graph.Extent](e)
	add[graph.Meta](e)
	for _, d := range dims {
		only(e, []graph.Dim{d}, []graph.Dim{d, graph.Size(0)})
		only(e, graph.Exactly(d), graph.AtMost(d))
		only(e, graph.ExactMeta(f64, d))
	}
}

func (e edges) addFunctions() {
	for _, f := range add(e, value.Sum, value.Exp, value.Max, linalg.Norm, linalg.Expm, func(x value) value { return x }, func(value) value { return nil },
		func(value) value { return graph.Scalar(1) }, func(x value) value { return x.MatMul(x).Real().Sum() }) {
		only[linalg.Operator](e, f)
	}
	add(e, func() {})
	add(e, func() value { return nil }, func() value { return graph.Scalar(1) })
	add(e, func(values) value { return nil }, func(values) value { return graph.Scalar(false) })
	add(e, func(values) values { return nil }, func(in values) values { return in }, func(values) values { return values{nil} })
	// Each step fails or stacks a value, so a scan of a huge length is refused and does not run for ever.
	add[control.Step](e, func(_, _ values) (_, _ values) { return nil, nil }, func(carry, x values) (_, _ values) { return carry, append(x, graph.Scalar(1)) },
		func(carry, x values) (_, _ values) { return x, carry })
	rule := func(_, _, seeds values) (values, error) { return seeds, nil }
	add(e, ad.Rules{Zero: true}, ad.Rules{JVP: rule}, ad.Rules{VJP: rule, Zero: true})
}

func (e edges) addPrograms(ctx context.Context, all values) {
	x := graph.SymbolicInput(f64, 2)
	p := must(engine.Compile(x.MatMul(x).Max()))
	for _, p := range add(e, new(engine.Program), p) {
		only(e, p.View())
	}
	add(e, new(engine.Engine), engine.New(engine.Options{}), engine.New(engine.Options{CacheBytes: -1}), engine.New(engine.Options{Backend: (*cpu.Backend)(nil)}))
	good := engine.Bind(x, random(f64, 2, 2))
	add(e, []engine.Binding{{}}, []engine.Binding{good}, []engine.Binding{good, good}, []engine.Binding{{Input: x}},
		[]engine.Binding{engine.Bind(x, new(tensor.Tensor))}, []engine.Binding{engine.Bind(x, random(f64, 0, 0))})
	add(e, new(engine.Bound), must(engine.New(engine.Options{}).Bind(ctx, p, good)))
	add(e, engine.CompileOptions{Without: engine.AllPasses}, engine.CompileOptions{Specs: []engine.Spec{{}}})
	for _, v := range all[4:6] {
		only(e, engine.CompileOptions{Specs: []engine.Spec{{Input: v, Spec: tensor.Spec{DType: f64, Shape: []int{-1, huge}}}}})
	}
	only(e, new(graph.Error))
	only(e, new(engine.DTypeError))
	only(e, new(engine.DuplicateBindingError))
	only(e, new(engine.RankError))
	only(e, new(engine.ShapeError))
	only(e, new(engine.UnboundInputError))
	only(e, new(engine.UnexpectedBindingError))
}

func (e edges) addOptions() {
	add(e, cpu.Options{Threads: -1}, cpu.Options{Threads: huge}, cpu.Options{Kernels: "abacus"})
	add(e, engine.Options{CacheBytes: math.MinInt})
	add(e, control.Options{MaxIterations: -1}, control.Options{MaxIterations: math.MaxInt, Rematerialize: true})
	add(e, linalg.ArnoldiOptions{Count: math.MaxInt}, linalg.ArnoldiOptions{Count: 2, Tolerance: math.Inf(1)}, linalg.ArnoldiOptions{Vectors: 4, MaxProducts: 1})
	add(e, linalg.GMRESOptions{Vectors: math.MaxInt}, linalg.GMRESOptions{Start: new(graph.Value)}, linalg.GMRESOptions{Vectors: 2, MaxProducts: 1, Tolerance: math.Inf(1)})
	add(e, linalg.ExpmOptions{Vectors: math.MaxInt}, linalg.ExpmOptions{Vectors: 2, MaxProducts: 1}, linalg.ExpmOptions{Tolerance: math.Inf(1)})
	add(e, linalg.LanczosOptions{Count: math.MaxInt}, linalg.LanczosOptions{Count: 2, Tolerance: math.Inf(1)}, linalg.LanczosOptions{Vectors: 2, MaxProducts: 1})
	add(e, linalg.Truncation{MaxRank: math.MaxInt, MinRank: math.MaxInt}, linalg.Truncation{MaxRank: -1}, linalg.Truncation{Cutoff: math.NaN()},
		linalg.Truncation{Floor: math.Inf(1), Degeneracy: 2, Absorb: linalg.AbsorbEvenly}, linalg.Truncation{Cutoff: 1, Absorb: -1})
}
