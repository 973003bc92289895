package doctest

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/device/cuda"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/testing/devicesim"
	"github.com/tfx/tfx/network/mpi"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func enterEmptyFolder() (leave func()) {
	folder, err := os.MkdirTemp("", "")
	check(err)
	start, err := os.Getwd()
	check(err)
	check(os.Chdir(folder))
	return func() { check(os.Chdir(start)); check(os.RemoveAll(folder)) }
}

// square returns the matrix with the rows [a b] and [c d].
func square(a, b, c, d float64) *tensor.Tensor {
	t, err := tensor.FromRowMajor([]float64{a, b, c, d}, 2, 2)
	check(err)
	return t
}

func planFor(expression string, operands ...*tensor.Tensor) (*einsum.Expr, *einsum.Plan) {
	expr, err := einsum.Parse(expression)
	check(err)
	plan, err := einsum.NewPlan(ctx, expr, einsum.Specs(operands...), einsum.Options{})
	check(err)
	return expr, plan
}

func Example_views() {
	defer enterEmptyFolder()()

	a, err := tensor.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, 2, 3) // a view of the slice
	check(err)
	b, err := a.Transpose(1, 0) // a view of a
	check(err)
	d, err := tensor.As[float64](b) // typed access to b
	check(err)
	v, err := d.At(2, 1) // 6
	check(err)
	err = npy.Save(ctx, "b.npy", b)
	check(err)
	saved, err := npy.Load("b.npy")
	check(err)
	fmt.Println(v, saved.Spec())
	// Output: 6 float64[3,2]
}

func Example_plan() {
	a, b, c := square(1, 2, 3, 4), square(0, 1, 1, 0), square(1, 0, 0, -1)

	expr, err := einsum.Parse("ij,jk,kl->il")
	check(err)
	plan, err := einsum.NewPlan(ctx, expr, einsum.Specs(a, b, c), einsum.Options{})
	check(err)
	fmt.Println(plan)                // steps, cost and peak memory
	d, err := plan.Run(ctx, a, b, c) // a new column-major tensor
	check(err)
	err = plan.RunInto(ctx, d, a, b, c) // any writable view, even of an operand
	check(err)
	err = plan.Accumulate(ctx, d, 2, -1, a, b, c) // d = 2 * result - d
	check(err)
	fmt.Println(d)
	// Output:
	// expression            ij,jk,kl->il
	// result                float64[2,2]
	// multiply-adds         16
	// largest intermediate  4 elements
	// peak memory           96 B, besides the operands
	//
	// step    contraction  multiply-adds  elements
	// 1,2->3  jk,kl->jl    8              4
	// 0,3->4  ij,jl->il    8              4
	// [[ 2 -1]
	//  [ 4 -3]]
}

func Example_savedPlan() {
	a := square(1, 2, 3, 4)
	expr, plan := planFor("ij,jk,ki->", a, a, a)
	specs := einsum.Specs(a, a, a)
	defer enterEmptyFolder()()

	err := plan.Save(ctx, "plan.json")
	check(err)
	saved, err := einsum.LoadPlan("plan.json") // also reads the files of tfx path --save
	check(err)
	plan, err = einsum.NewPlan(ctx, expr, specs, einsum.Options{Saved: saved})
	check(err)
	fmt.Println(plan.Run(ctx, a, a, a))
	// Output: 155 <nil>
}

func Example_scaled() {
	huge := square(0x1p600, 0, 0, 0)
	operands := []*tensor.Tensor{huge, huge}
	_, plan := planFor("ij,ji->", operands...)

	mantissa, exponent, err := plan.RunScaled(ctx, operands...) // mantissa * 2^exponent
	check(err)
	fmt.Println(mantissa, exponent)
	// Output: 0.5 1201
}

func Example_threads() {
	defer cpu.SetDefault(nil)

	backend, err := cpu.New(cpu.Options{Threads: 4})
	check(err)
	cpu.SetDefault(backend) // or pass it in einsum.Options
	fmt.Println(cpu.Default() == backend)
	// Output: true
}

// It needs a GPU, so it is only compiled.
//
//nolint:errcheck // as the page has it
func Example_openGPU() {
	check(func() error {
		gpu, err := cuda.Open(cuda.Options{Device: 0})
		if err != nil {
			return err // matches cuda.ErrUnavailable with no driver, no GPU, or a library missing
		}
		defer gpu.Close()
		return nil
	}())
}

func Example_upload() {
	gpu := devicesim.New("cuda:0", 1<<24)
	a, err := tensor.Identity(tensor.Float64, 512)
	check(err)
	b := a

	a, err = device.Upload(gpu, a)
	check(err)
	b, err = device.Upload(gpu, b)
	check(err)
	c, err := einsum.Contract("ij,jk->ik", a, b) // runs where a and b are, and returns at once
	check(err)
	fmt.Println(c)                    // float64[512,512] on cuda:0
	result, err := device.Download(c) // waits
	check(err)
	fmt.Println(einsum.Contract("ii", result))
	// Output:
	// float64[512,512] on cuda:0
	// 512 <nil>
}

// It needs MPI, so it is only compiled.
func Example_ranks() {
	operands := []*tensor.Tensor{square(1, 2, 3, 4)}
	expr, _ := planFor("ii", operands...)

	err := mpi.Run(func(world *mpi.World) error { // package network/mpi
		job := einsum.Job{Ranks: world, Checkpoint: "run.tfx"}
		job.Progress = func(p einsum.Progress) { log.Println(p.Done, "of", p.Slices) }
		plan, err := job.Plan(ctx, expr, einsum.Specs(operands...), einsum.Options{MaxMemory: 8 << 30})
		if err != nil {
			return err
		}
		outcome, err := job.Run(ctx, plan, operands...) // the same on all ranks, on the host
		if err == nil && world.Rank() == 0 {
			fmt.Println(outcome.Value)
		}
		return err
	})
	check(err)
}

func Example_paths() {
	// ij,jk,k->i
	net := &pathopt.Network{
		Inputs: [][]int{{0, 1}, {1, 2}, {2}},
		Output: []int{0},
		Sizes:  []int{1024, 1024, 1024},
	}
	tree, err := pathopt.Auto{}.Optimize(ctx, net)
	check(err)
	fmt.Println(tree.Path(), tree.Log2Flops(), tree.Log2Size()) // [[1 2] [0 1]] 21 10
	// Output: [[1 2] [0 1]] 21 10
}

// So small a network is solved exactly, long before the time is up.
func Example_search() {
	net := &pathopt.Network{Inputs: [][]int{{0, 1}, {1, 2}, {2}}, Output: []int{0}, Sizes: []int{1024, 1024, 1024}}

	search := pathopt.Search{Time: 30 * time.Second, Limit: pathopt.Limit{Size: 1 << 30}}
	tree, err := search.Optimize(ctx, net)
	check(err)
	fmt.Println(tree.Path())
	// Output: [[1 2] [0 1]]
}
