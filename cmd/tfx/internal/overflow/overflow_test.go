package overflow

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func contraction(t *testing.T, text string, opts einsum.Options, operands ...*tensor.Tensor) Contraction {
	expr := must(einsum.Parse(text))
	return Contraction{Expr: expr, Plan: must(einsum.NewPlan(t.Context(), expr, einsum.Specs(operands...), opts)), Operands: operands}
}

// merged runs c as two shards.
func merged(t *testing.T, c Contraction, dir string) (*einsum.Outcome, error) {
	var files []string
	for shard := range 2 {
		c.Job = einsum.Job{Shard: shard, Shards: 2}
		outcome, err := c.Run(t.Context())
		if err != nil {
			return nil, err
		}
		files = append(files, filepath.Join(dir, fmt.Sprint(shard)))
		must(0, outcome.SaveShard(t.Context(), files[shard]))
	}
	return einsum.Merge(t.Context(), files...)
}

// A result is refused exactly if math/big finds it out of range. Shards may refuse more.
func TestIntegersAreTrueOrRefused(t *testing.T) {
	rng, dir, seen := rand.New(rand.NewPCG(1, 2)), t.TempDir(), map[string]int{}
	for trial := range 600 {
		dtype := []tensor.DType{tensor.Int32, tensor.Int64}[trial%2]
		width := 8*dtype.Size() - 1
		// Few distinct magnitudes make terms cancel, and powers of two make them wrap to 0.
		pool := []int64{0, 1, 1, 1 << (width / 2), 1 << (width - 1), 1<<width - 1, rng.Int64N(1 << rng.IntN(width))}
		var data [3][]int64
		var operands []*tensor.Tensor
		for k, shape := range [][]int{{2, 3}, {3}, {3}} {
			large := pool[rng.IntN(len(pool))]
			for range []int{6, 3, 3}[k] {
				data[k] = append(data[k], []int64{1, large, large, -large}[rng.IntN(3+trial/2%2)])
			}
			operands = append(operands, must(must(tensor.FromRowMajor(data[k], shape...)).Cast(dtype)))
		}
		var want []int64
		fits := true
		for i := range 2 {
			sum := new(big.Int)
			for j := range 3 {
				term := big.NewInt(data[0][3*i+j])
				sum.Add(sum, term.Mul(term, big.NewInt(data[1][j])).Mul(term, big.NewInt(data[2][j])))
			}
			n := sum.Int64()
			want, fits = append(want, n), fits && sum.IsInt64() && (dtype == tensor.Int64 || int64(int32(n)) == n)
		}
		opts := einsum.Options{Path: pathopt.Path{{1, 2}, {0, 1}}, Sliced: [][]int{nil, {'j'}, {'i'}}[trial%3]}
		c, sharded := contraction(t, "ij,j,j->i", opts, operands...), trial%5 == 0
		got, err := c.Run(t.Context())
		if sharded {
			got, err = merged(t, c, dir)
		}
		switch seen[fmt.Sprint(dtype, sharded, err == nil)]++; {
		case err != nil && (fits && !sharded || !strings.Contains(err.Error(), "not fit in "+dtype.String())):
			t.Errorf("%v: %v, want %v", data, err, want)
		case err == nil && (!fits || !slices.Equal(slices.Collect(integers(got.Value)), want)):
			t.Errorf("%v: got %v; it fits: %v", data, got.Value, fits)
		}
	}
	if len(seen) != 8 {
		t.Errorf("the cases were %v", seen)
	}
}

func TestEdgesOfTheRange(t *testing.T) {
	if !big.NewInt(prime).ProbablyPrime(0) {
		t.Error("the modulus is not prime")
	}
	for _, c := range []struct {
		a, b []int64
		want string
	}{
		{[]int64{math.MaxInt64 - 1, 1}, []int64{1, 1}, "9223372036854775807"},
		{[]int64{math.MaxInt64, 1}, []int64{1, 1}, "does not fit"},
		{[]int64{math.MinInt64}, []int64{1}, "-9223372036854775808"},
		{[]int64{math.MinInt64}, []int64{-1}, "does not fit"},
		{[]int64{1 << 62, 7, -1 << 62}, []int64{1 << 62, 6, 1 << 62}, "42"},
		// This is 0 both in float64 and in int64.
		{[]int64{1 << 62, 1 << 32, -1 << 62}, []int64{1 << 62, 1 << 32, 1 << 62}, "does not fit"},
		{[]int64{}, []int64{}, "0"},
	} {
		a, b := must(tensor.FromRowMajor(c.a, len(c.a))), must(tensor.FromRowMajor(c.b, len(c.b)))
		got, err := contraction(t, "i,i->", einsum.Options{}, a, b).Run(t.Context())
		if err == nil && got.Value.String() != c.want || err != nil && (c.want != "does not fit" || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%v: got %v, %v", c, got, err)
		}
	}
}

// The magnitudes of these powers leave the range of float64.
func TestLongChains(t *testing.T) {
	const length = 1500
	var terms []string
	for i := range rune(length) {
		terms = append(terms, string([]rune{0x4e00 + i, 0x4e00 + (i+1)%length}))
	}
	trace := func(matrix ...int64) (*einsum.Outcome, error) {
		operands := slices.Repeat([]*tensor.Tensor{must(tensor.FromRowMajor(matrix, 2, 2))}, length)
		return contraction(t, strings.Join(terms, ",")+"->", einsum.Options{Optimizer: pathopt.Greedy{}}, operands...).Run(t.Context())
	}
	// Its sixth power is the identity.
	if got, err := trace(1, 1, -1, 0); err != nil || got.Value.String() != "2" {
		t.Errorf("got %v, %v, want 2", got, err)
	}
	if got, err := trace(1, 1, 1, 1); err == nil || !strings.Contains(err.Error(), "--scaled") {
		t.Errorf("got %v, %v for 2^%d", got, err, length)
	}
}
