package einsum_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

type rated struct {
	device.Backend
	rates pathopt.Rates
}

func (r rated) Rates(dotgeneral.Problem, tensor.DType) pathopt.Rates { return r.rates }

func TestPlanAndTreePredictAlike(t *testing.T) {
	const n = 1000
	for dtype, want := range map[tensor.DType]float64{
		tensor.Float32:    1e-7 + n*n*n/100e9 + 3*n*n*4/20e9,
		tensor.Float64:    1e-7 + n*n*n/50e9 + 3*n*n*8/20e9,
		tensor.Complex128: 1e-7 + n*n*n/12.5e9 + 3*n*n*16/20e9,
	} {
		specs := slices.Repeat([]tensor.Spec{{DType: dtype, Shape: []int{n, n}}}, 3)
		on := func(threads int) *einsum.Plan {
			return must(einsum.NewPlan(t.Context(), must(einsum.Parse("ij,jk,kl")), specs, einsum.Options{Backend: withThreads(threads)}))
		}
		p, serial := on(2), on(1)
		for _, got := range []float64{p.Seconds(), p.Tree().Seconds(), serial.Tree().Seconds(), serial.Seconds() / 2} {
			if math.Abs(got/(2*want)-1) > 0.005 {
				t.Errorf("%v: predicted %v seconds, want %v", dtype, got, 2*want)
			}
		}
	}
}

func TestPathFollowsTheRatesOfTheBackEnd(t *testing.T) {
	// Joining the first two takes 0.36 million multiply-adds and an intermediate of 3000 elements,
	// and joining the last two 0.62 million and 2000.
	var specs []tensor.Spec
	for _, shape := range [][]int{{300, 20}, {20, 10}, {10, 100}} {
		specs = append(specs, tensor.Spec{DType: tensor.Float64, Shape: shape})
	}
	for elements, want := range map[float64][]int{1e12: {0, 1}, 1e3: {1, 2}} {
		backend := rated{withThreads(1), pathopt.Rates{Steps: 1e6, MultiplyAdds: 1e9, Elements: elements}}
		p := must(einsum.NewPlan(t.Context(), must(einsum.Parse("ij,jk,kl")), specs, einsum.Options{Backend: backend}))
		if got := p.Tree().Path()[0]; !slices.Equal(got, want) || math.Abs(p.Seconds()/p.Tree().Seconds()-1) > 1e-9 {
			t.Errorf("at %v elements a second, the path starts with %v and takes %v or %v seconds", elements, got, p.Seconds(), p.Tree().Seconds())
		}
	}
	for _, rate := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		backend := rated{withThreads(1), pathopt.Rates{Steps: 1e6, MultiplyAdds: 1e9, Elements: rate}}
		if _, err := einsum.NewPlan(t.Context(), must(einsum.Parse("ij,jk,kl")), specs, einsum.Options{Backend: backend}); err == nil {
			t.Errorf("a rate of %v was accepted", rate)
		}
	}
}

// Shards can be merged only if they number their slices alike.
func TestShardsMergeWhateverTheRates(t *testing.T) {
	rng, expr := rand.New(rand.NewPCG(1, 2)), must(einsum.Parse("ab,bc,cd,de,ef,fa->"))
	for range 10 {
		sizes, operands := rng.Perm(6), []*tensor.Tensor(nil)
		for i := range sizes {
			shape := []int{2 + 3*sizes[i], 2 + 3*sizes[(i+1)%6]}
			operands = append(operands, must(tensor.Scalar(1.0).Broadcast(shape...)))
		}
		var files []string
		path := randomPath(rng, 6)
		for i, rates := range []pathopt.Rates{{Steps: 1, MultiplyAdds: 1e18, Elements: 1e18}, {Steps: 1e18, MultiplyAdds: 1, Elements: 1e18}} {
			opts := einsum.Options{Path: path, Sliced: []int{'a', 'c', 'e'}, Backend: rated{withThreads(1), rates}}
			job := einsum.Job{Shard: i, Shards: 2}
			outcome := must(job.Run(t.Context(), must(job.Plan(t.Context(), expr, einsum.Specs(operands...), opts)), operands...))
			files = append(files, filepath.Join(t.TempDir(), fmt.Sprint(i)))
			if err := outcome.SaveShard(t.Context(), files[i]); err != nil {
				t.Fatal(err)
			}
		}
		if got := must(einsum.Merge(t.Context(), files...)).Value; !equal(got, tensor.Scalar(2.0*5*8*11*14*17)) {
			t.Fatalf("the sum is %v", got)
		}
	}
}
