package mps_test

import (
	"fmt"
	"io"
	"math"
	"math/cmplx"
	"reflect"
	"runtime"
	"runtime/debug"
	"testing"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/tensor"
)

// extremes returns arguments of each type: a usual one, and then empty, huge and mismatched ones.
func extremes(t *testing.T) []any {
	sites, z := mps.Sites(3, 2), mps.Spin(2).Z
	i, j := sites[0], sites[1]
	huge, unknown, empty := network.NewIndex(math.MaxInt), network.NewIndex(network.AnyDim), network.NewIndex(0)
	m, h := must(mps.Random(sites, tensor.Float64, 2, 1)), must(heisenberg(3, 2).MPO(sites))
	var traced, notFinite []*graph.Value
	for _, core := range m.Cores() {
		shape, _ := core.Shape()
		traced, notFinite = append(traced, graph.Input(tensor.Float64, shape...)), append(notFinite, core.Scale(math.NaN()))
	}
	whole, symbolic := dense(m), network.New(graph.SymbolicInput(tensor.Float64, 2), unknown, i)
	var broken, open network.Network
	broken.Add(nil)
	open.Add(symbolic)
	open.Add(network.Random(tensor.Bool, 1, empty, i), "a")
	return []any{
		t.Context(), io.Discard, uint64(1), "", "n=0", []string{}, []string{",", "\xff"},
		2, 0, -1, math.MaxInt, math.MinInt, 1.0, math.NaN(), 1i, cmplx.Inf(),
		[]int{0}, []int{}, []int{-1, math.MaxInt}, [][]int{}, [][]int{{math.MinInt}}, [][]int{{-1, -2, 1}, {1, -3, 2}, {2, -4, -5}},
		tensor.Float64, tensor.Bool, tensor.DType(0), tensor.DType(99),
		i, network.Index{}, huge, unknown, empty, network.NewIndex(math.MinInt),
		sites, sites[:1], sites[1:2], []network.Index{}, []network.Index{{}}, []network.Index{huge, huge.Prime()},
		[]network.Index{unknown, unknown.Prime()}, []network.Index{empty, j}, mps.Sites(70, 2),
		whole.Value(), (*graph.Value)(nil), symbolic.Value(),
		m.Cores(), h.Cores(), traced, []*graph.Value{}, []*graph.Value{nil, nil, nil}, []*graph.Value{symbolic.Value()},
		whole, (*network.Tensor)(nil), new(network.Tensor), symbolic, open.Tensors()[1], network.Contract(), network.Random(tensor.Float32, 1, empty, j),
		[]*network.Tensor{whole, nil}, open.Tensors(),
		m.Network(), h.Network(), (*network.Network)(nil), &broken, &open,
		m, (*mps.MPS)(nil), new(mps.MPS), must(mps.New(sites, traced)), must(mps.New(sites, notFinite)), must(mps.Product(sites[:1], 0)),
		h, (*mps.MPO)(nil), new(mps.MPO), must(new(mps.Sum).MPO(sites)), must(new(mps.Sum).MPO(sites[:1])),
		heisenberg(3, 2), (*mps.Sum)(nil), new(mps.Sum),
		z, mps.Operator{}, mps.Operator{nil, nil}, []mps.SiteOperator{}, []mps.SiteOperator{{}}, []mps.SiteOperator{z.On(2), z.On(0)},
		linalg.Truncation{}, linalg.Truncation{MaxRank: -1}, linalg.Truncation{MinRank: math.MaxInt}, linalg.Truncation{Floor: math.NaN()},
		mps.DMRGOptions{}, mps.DMRGOptions{BondDims: []int{math.MaxInt}}, mps.DMRGOptions{BondDims: []int{1}, Vectors: math.MaxInt},
		mps.DMRGOptions{BondDims: []int{1}, Vectors: -1}, mps.DMRGOptions{BondDims: []int{1}, Truncation: linalg.Truncation{MaxRank: -1}},
		mps.TEBDOptions{}, mps.TEBDOptions{Steps: 1, TimeStep: math.MaxFloat64}, mps.TEBDOptions{Steps: 1, TimeStep: -1e300, Imaginary: true},
		(func(network.Index) network.Index)(nil), func(network.Index) network.Index { return network.Index{} },
		(func(*graph.Value) *graph.Value)(nil), func(*graph.Value) *graph.Value { return nil },
	}
}

// TestExtremeArguments calls the functions and methods of this package and of network with every
// combination of those. None may panic, or give a nil pointer without an error.
func TestExtremeArguments(t *testing.T) {
	functions := map[string]reflect.Value{}
	for _, f := range []any{
		network.New, network.Random, network.Delta, network.Contract, network.Ncon, network.NewIndex,
		mps.Sites, mps.Spin, mps.New, mps.NewMPO, mps.Product, mps.Random, mps.FromTensor, mps.FromNetwork,
		mps.Overlap, mps.Sandwich, mps.DMRG, mps.TEBD, (*mps.Sum).MPO,
	} {
		functions[runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name()] = reflect.ValueOf(f)
	}
	for _, receiver := range []any{network.Index{}, new(network.Tensor), new(network.Network), new(mps.MPS), new(mps.MPO), mps.Operator{}} {
		for method := range reflect.TypeOf(receiver).Methods() {
			functions[fmt.Sprintf("%T.%s", receiver, method.Name)] = method.Func
		}
	}
	// These would change an argument or write a file, and String stands for the last.
	for _, name := range []string{"*network.Network.Add", "*network.Network.Save", "*network.Tensor.Format"} {
		delete(functions, name)
	}
	values := extremes(t)
	for name, f := range functions {
		var choices [][]int
		var counts []int
		for parameter := range f.Type().Ins() {
			var fitting []int
			for k, v := range values {
				if reflect.TypeOf(v).AssignableTo(parameter) {
					fitting = append(fitting, k)
				}
			}
			if len(fitting) == 0 {
				t.Fatalf("%s needs a %v", name, parameter)
			}
			choices, counts = append(choices, fitting), append(counts, len(fitting))
		}
		for _, picks := range combin.Cartesian(counts) {
			var args []reflect.Value
			for k, pick := range picks {
				args = append(args, reflect.ValueOf(values[choices[k][pick]]))
			}
			if fault := call(f, args); fault != nil {
				t.Errorf("%s with the arguments numbered %v: %v", name, picks, fault)
				break
			}
		}
	}
}

func call(f reflect.Value, args []reflect.Value) (fault any) {
	defer func() {
		if cause := recover(); cause != nil {
			fault = fmt.Sprintf("%v\n%s", cause, debug.Stack())
		}
	}()
	invoke := f.Call
	if f.Type().IsVariadic() {
		invoke = f.CallSlice
	}
	results := invoke(args)
	if _, failed := results[len(results)-1].Interface().(error); !failed && results[0].Kind() == reflect.Pointer && results[0].IsNil() {
		return "a nil result and no error"
	}
	return nil
}
