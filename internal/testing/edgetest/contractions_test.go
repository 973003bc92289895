package edgetest

import (
	"context"
	"io"
	"math"
	"slices"
	"testing/iotest"
	"time"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

func (e edges) addNetworks() {
	chain := [][]int{{0, 1}, {1, 2}, {2, 3}}
	good := &pathopt.Network{Inputs: chain, Output: []int{0, 3}, Sizes: []int{2, 3, 4, 5}}
	vast := &pathopt.Network{Inputs: chain, Sizes: slices.Repeat([]int{math.MaxInt}, 4)}
	empty := &pathopt.Network{Inputs: chain, Sizes: []int{0, huge, 0, 1}}
	add(e, new(pathopt.Network), good, vast, empty, &pathopt.Network{Inputs: [][]int{nil}}, &pathopt.Network{Inputs: chain},
		&pathopt.Network{Inputs: chain, Output: []int{-1}, Sizes: good.Sizes}, &pathopt.Network{Inputs: chain, Sizes: []int{2, -1, 2, 2}})
	add(e, pathopt.Rates{Steps: -1, Elements: math.NaN(), Threads: -1}, pathopt.Rates{Steps: 1, MultiplyAdds: 1e18, Elements: 1, Threads: huge})
	path := pathopt.Path{{0, 1}, {0, 1}}
	add(e, path, pathopt.Path{nil}, pathopt.Path{{0, 0}, {0, 1}}, pathopt.Path{{-1, huge}}, pathopt.Path{{0, 1, 2}})
	add(e, new(pathopt.Tree), must(pathopt.NewTree(good, path)), must(pathopt.NewTree(vast, path)), must(pathopt.NewTree(empty, path)))
	for _, limit := range add(e, pathopt.Limit{Size: 1}, pathopt.Limit{Size: -1}, pathopt.Limit{Peak: math.NaN()}, pathopt.Limit{Size: math.Inf(1), Peak: 1e-300}) {
		only(e, pathopt.Auto{Limit: limit})
		only(e, pathopt.Search{Time: time.Microsecond, Limit: limit})
	}
	only(e, pathopt.Search{Time: -1}, pathopt.Search{Time: 1, Threads: huge}, pathopt.Search{Time: 1, Objective: -1})
	add[pathopt.Greedy](e)
	add[pathopt.Optimal](e)
	add(e, pathopt.RandomGreedy{Repeats: -1})
	add(e, pathopt.Objective(-1), pathopt.Objective(huge))
	only(e, new(pathopt.Objective))
	add(e, []byte("size"))
}

func (e edges) addContractions(ctx context.Context, tensors []*tensor.Tensor) {
	add(e, [][]int{nil}, [][]int{{0, huge}}, [][]int{{einsum.Ellipsis, einsum.Ellipsis}}, [][]int{{math.MinInt}})
	product := must(einsum.Parse("ij,jk->ik"))
	add(e, new(einsum.Expr), product, must(einsum.Parse("...->")))
	add[[]*tensor.Tensor](e)
	add(e, []tensor.Spec{{DType: f64, Shape: []int{-1}}}, []tensor.Spec{{DType: f64, Shape: []int{huge, huge}}})
	for _, t := range tensors {
		only(e, []*tensor.Tensor{t}, []*tensor.Tensor{t, t})
		only(e, einsum.Specs(t, t))
	}
	add(e, einsum.Options{Path: pathopt.Path{{0, 5}}}, einsum.Options{Sliced: []int{-1, huge}}, einsum.Options{Sliced: []int{'j'}},
		einsum.Options{MaxSize: 1}, einsum.Options{MaxMemory: math.NaN()}, einsum.Options{MaxMemory: 1e-300}, einsum.Options{Saved: new(einsum.SavedPlan)},
		einsum.Options{Backend: (*cpu.Backend)(nil)}, einsum.Options{Optimizer: pathopt.RandomGreedy{Repeats: -1}},
		einsum.Options{Semiring: dotgeneral.MinPlus}, einsum.Options{Semiring: dotgeneral.Modulo(1)}, einsum.Options{Semiring: math.MinInt64})
	plan := func(t *tensor.Tensor, opts einsum.Options) *einsum.Plan {
		return must(einsum.NewPlan(ctx, product, einsum.Specs(t, t), opts))
	}
	square := random(f64, 2, 2)
	add(e, new(einsum.Plan), plan(square, einsum.Options{}), plan(square, einsum.Options{Sliced: []int{'j'}}), plan(random(f64, 0, 0), einsum.Options{}))
	add(e, plan(square, einsum.Options{Semiring: dotgeneral.MaxTimes, Sliced: []int{'j'}}), plan(random(f64, 0, 0), einsum.Options{Semiring: dotgeneral.MaxPlus}))
	add(e, einsum.Job{Scaled: true}, einsum.Job{Cotangent: new(tensor.Tensor)}, einsum.Job{Cotangent: square}, einsum.Job{Cotangent: random(f64, 0, 0), Scaled: true},
		einsum.Job{Shard: -1}, einsum.Job{Shard: math.MaxInt - 1, Shards: math.MaxInt}, einsum.Job{Checkpoint: "missing/file", Interval: -1})
	add(e, network.Contraction{Expr: product}, network.Contraction{Expr: new(einsum.Expr)}, network.Contraction{Specs: einsum.Specs(square)},
		network.Contraction{Expr: product, Specs: einsum.Specs(square, square), Labels: []network.Label{{Number: true}}},
		network.Contraction{Expr: product, Specs: slices.Repeat([]tensor.Spec{{DType: f64, Shape: []int{network.AnyDim, 2}}}, 2)})
	add[pathopt.Optimizer](e, pathopt.Greedy{}, pathopt.Search{Time: -1})
	add[time.Duration](e, -1)
	add(e, new(einsum.Outcome), &einsum.Outcome{Value: square})
	only(e, new(einsum.SizeError))
	only(e, &einsum.SyntaxError{Offset: -1}, &einsum.SyntaxError{Offset: huge})
}

func (e edges) addFiles(ctx context.Context, tensors []*tensor.Tensor) {
	only[io.Reader](e, iotest.ErrReader(io.EOF), iotest.ErrReader(io.ErrClosedPipe))
	only(e, io.Discard)
	add(e, []string{""}, []string{".", "."}, []string{"arrays.npz"})
	add(e, map[string]*tensor.Tensor{"": tensor.Scalar(1.0)})
	for _, t := range tensors[:3] {
		only(e, map[string]*tensor.Tensor{"float64": t})
	}
	add(e, npy.Options{Compress: true})
	must(0, npy.SaveArchive(ctx, "arrays.npz", map[string]*tensor.Tensor{"float64": random(f64, 0, huge)}))
	// The sweep closes it, before it calls its other methods.
	add(e, new(npy.Archive), must(npy.OpenArchive("arrays.npz")))
}
