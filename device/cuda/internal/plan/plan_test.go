package plan

import (
	"errors"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

const f64 = tensor.Float64

var h100 = Planner{Processors: 132}

func matrices(m, n, k int) dotgeneral.Problem {
	return dotgeneral.Problem{
		Kept:   []dotgeneral.Axis{{Size: m, A: 1, C: 1}, {Size: n, B: k, C: m}},
		Summed: []dotgeneral.Axis{{Size: k, A: m, B: 1}},
	}
}

func kinds(p *Plan) string {
	var names []string
	for _, step := range p.Steps {
		if names = append(names, step.Source.Kind); step.GEMM != nil {
			names[len(names)-1] = "cuBLAS"
		}
	}
	return strings.Join(names, " ")
}

func TestChoice(t *testing.T) {
	type axes = []dotgeneral.Axis
	const n = 400
	for name, c := range map[string]struct {
		problem dotgeneral.Problem
		dtype   tensor.DType
		want    string
	}{
		"large":         {matrices(4096, 4096, 4096), f64, "cuBLAS"},
		"large complex": {matrices(512, 512, 512), tensor.Complex64, "cuBLAS"},
		"transposed":    {matrices(1024, 1024, 1024).Swap(), tensor.Float32, "cuBLAS"},
		"integer":       {matrices(1024, 1024, 1024), tensor.Int64, "product"},
		"small":         {matrices(32, 32, 32), f64, "reduce"},
		"inner":         {matrices(1, 1, 1<<26), f64, "reduce reduce"},
		"outer":         {matrices(4096, 4096, 1), f64, "elementwise"},
		"empty sum":     {matrices(9, 9, 0), f64, "elementwise"},
		"empty result":  {matrices(0, 9, 9), f64, ""},
		"past cuBLAS":   {matrices(1<<31, 64, 64), tensor.Float32, "product"},
		"a middle axis, with no copy": {dotgeneral.Problem{
			Kept:   axes{{Size: n, A: 1, C: 1}, {Size: n, B: n, C: n}, {Size: n, A: n * n, C: n * n}},
			Summed: axes{{Size: n, A: n, B: 1}},
		}, f64, "cuBLAS"},
		"summed axes apart": {dotgeneral.Problem{
			Kept:   axes{{Size: n, A: n, C: 1}, {Size: n, B: n * n, C: n}},
			Summed: axes{{Size: n, A: 1, B: n}, {Size: n, A: n * n, B: 1}},
		}, f64, "transpose cuBLAS"},
	} {
		if p, err := h100.Dot(c.problem, c.dtype, c.dtype, c.dtype); err != nil || kinds(p) != c.want {
			t.Errorf("%s: got %q and %v, want %q", name, kinds(p), err, c.want)
		}
	}
}

func TestNoCallSpans31Bits(t *testing.T) {
	transposed := func(m, n, k int) dotgeneral.Problem {
		p := matrices(m, n, k)
		p.Kept[0].A, p.Summed[0].A = k, 1
		return p
	}
	for _, c := range []struct {
		problem dotgeneral.Problem
		calls   int
	}{
		{transposed(1<<27-1, 1, 16), 1}, {transposed(1<<27, 1, 16), 2},
		{matrices(1<<16, 1<<15, 64), 2}, {matrices(1<<16, 64, 1<<15), 2}, {matrices(64, 1<<15, 1<<16), 2},
		{matrices(50_000, 50_000, 50_000), 4}, {transposed(50_000, 50_000, 50_000), 4},
	} {
		p, err := Planner{Processors: 132, Route: BLAS}.Dot(c.problem, f64, f64, f64)
		if err != nil || len(p.Steps) != c.calls {
			t.Fatalf("%v: got %q and %v, want %d calls", c.problem, kinds(p), err, c.calls)
		}
		left := dotgeneral.Count(c.problem.Kept) * dotgeneral.Count(c.problem.Summed)
		for _, step := range p.Steps {
			g := step.GEMM
			a, b := map[bool]int{false: g.K, true: g.M}[g.A.Trans], map[bool]int{false: g.N, true: g.K}[g.B.Trans]
			if left -= g.M * g.N * g.K; max(a*g.A.LD, b*g.B.LD, g.N*g.C.LD) >= 1<<31 {
				t.Errorf("%v has the call %+v", c.problem, *g)
			}
		}
		if left != 0 {
			t.Errorf("%v leaves out %d multiplications", c.problem, left)
		}
	}
}

// A tile of any permutation is mostly full, and both read and written in long runs.
func TestTiles(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var loops nest
		for top := 2 << rng.IntN(9); loops.count() < 1<<20; {
			loops = append(loops, axis{2 + rng.IntN(top), []int{loops.count(), 0}})
		}
		order, step := rng.Perm(len(loops)), 1
		for _, i := range order {
			loops[i].step[1], step = step, step*loops[i].size
		}
		var tile nest
		for i, extent := range tileExtents(loops, 1, 2048) {
			tile = append(tile, axis{extent, loops[i].step})
		}
		run := func(t int) int {
			length := 1
			for _, x := range tile.ordered(t) {
				if x.step[t] == length {
					length *= x.size
				}
			}
			return length
		}
		if tile.count() > 2048 || tile.count() < 512 || min(run(0), run(1)) < 16 {
			t.Errorf("%v has tiles of %d elements, in runs of %d and %d", loops, tile.count(), run(0), run(1))
		}
	}
}

func TestRefusals(t *testing.T) {
	ring, err := tensor.Register(tensor.Semiring[*big.Int]{
		Identity: "big.Int", Zero: new(big.Int), One: big.NewInt(1),
		Add: func(x, y *big.Int) *big.Int { return new(big.Int).Add(x, y) },
		Mul: func(x, y *big.Int) *big.Int { return new(big.Int).Mul(x, y) },
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := h100.Dot(matrices(2, 2, 2), ring, ring, ring); !errors.Is(err, tensor.ErrDType) {
		t.Errorf("a user-defined dtype gave %v", err)
	}
	if _, err := h100.Dot(matrices(1<<30, 1<<30, 1<<30), tensor.Int32, tensor.Int32, tensor.Int32); !errors.Is(err, errTooLarge) {
		t.Errorf("2^90 multiplications gave %v", err)
	}
	wide := device.Map{Shape: slices.Repeat([]int{2}, 20)}
	for i := range wide.Shape {
		wide.Strides = append(wide.Strides, 1<<i)
	}
	wide.Operands = slices.Repeat([]device.Operand{{DType: f64, Strides: slices.Repeat([]int{1}, 20)}}, 60)
	if _, err := h100.Map(wide); err == nil || !strings.Contains(err.Error(), "60 operands over 20 axes") {
		t.Errorf("too long a parameter gave %v", err)
	}
}
