package count_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/big"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tfx/tfx/network/count"
	"github.com/tfx/tfx/network/solve"
)

func ExampleFormula_Count() {
	f := count.Formula{Variables: 100, Clauses: [][]int{{1, 2}, {-1, 3}}}
	n, err := f.Count(context.Background(), solve.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(n)
	// Output: 633825300114114700748351602688
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func TestAgainstEnumeration(t *testing.T) {
	rng, cases := rand.New(rand.NewPCG(1, 2)), 2000
	if testing.Short() {
		cases = 150
	}
	for i := range cases {
		f := count.Formula{Variables: 1 + rng.IntN(9), Weights: map[int]float64{}}
		sign := func() int { return 1 - 2*rng.IntN(2) }
		for range rng.IntN(16) {
			// Clauses of all the variables share a chain. The others can have repeats and be tautologies.
			var clause []int
			for v, whole := 1, rng.IntN(3) == 0; whole && v <= f.Variables; v++ {
				clause = append(clause, sign()*v)
			}
			for n := (rng.IntN(120) + 19) / 20; len(clause) < n; {
				clause = append(clause, sign()*(1+rng.IntN(f.Variables)))
			}
			f.Clauses = append(f.Clauses, clause)
			f.Weights[sign()*(1+rng.IntN(f.Variables))] = float64(rng.IntN(12)-2) / 7
		}
		models, weight := int64(0), 0.0
		for x := range 1 << f.Variables {
			holds := func(literal int) bool { return x>>(max(literal, -literal)-1)&1 == 1 == (literal > 0) }
			if slices.ContainsFunc(f.Clauses, func(clause []int) bool { return !slices.ContainsFunc(clause, holds) }) {
				continue
			}
			product := 1.0
			for literal, w := range f.Weights {
				if holds(literal) {
					product *= w
				}
			}
			models, weight = models+1, weight+product
		}
		opts := solve.Options{NoSimplify: i%3 == 0}
		if got := must(f.Count(t.Context(), opts)); got.Int64() != models {
			t.Fatalf("case %d: %v has %d models, not %v", i, f, models, got)
		}
		if got, _ := must(f.Weight(t.Context(), opts)).Float64(); !(math.Abs(got-weight) < 1e-11) {
			t.Fatalf("case %d: %v has the weight %v, not %v", i, f, weight, got)
		}
	}
}

// The independent sets of a cycle are counted by the Lucas numbers.
func TestLargeCounts(t *testing.T) {
	for _, n := range []int{75, 76, 77, 78, 88, 91, 400} {
		f, want, next := count.Formula{Variables: n}, big.NewInt(2), big.NewInt(1)
		for v := range n {
			f.Clauses = append(f.Clauses, []int{-1 - v, -1 - (v+1)%n})
			want, next = next, want.Add(want, next)
		}
		var saved solve.Options
		saved.Job.Checkpoint, saved.Einsum.Sliced, saved.NoSimplify = filepath.Join(t.TempDir(), "run"), []int{3}, true
		ways := []solve.Options{{}, {NoSimplify: true}}
		if n == 91 {
			ways = append(ways, saved, saved)
		}
		for i, opts := range ways {
			if got := must(f.Count(t.Context(), opts)); got.Cmp(want) != 0 {
				t.Errorf("way %d: a cycle of %d has %v, not %v", i, n, want, got)
			}
		}
	}
}

func TestLongClause(t *testing.T) {
	const n = 1500
	f := count.Formula{Variables: n, Clauses: make([][]int, 2)}
	for v := 1; v <= n; v++ {
		f.Clauses[0], f.Clauses[1] = append(f.Clauses[0], v), append(f.Clauses[1], -v)
	}
	want := new(big.Int).Lsh(big.NewInt(1), n)
	if got := must(f.Count(t.Context(), solve.Options{})); got.Cmp(want.Sub(want, big.NewInt(2))) != 0 {
		t.Errorf("got %v", got)
	}
	weight := must(f.Weight(t.Context(), solve.Options{}))
	if x, _ := weight.SetMantExp(weight, -n).Float64(); math.Abs(x-1) > 1e-12 {
		t.Errorf("the weight is %v times 2^%d", x, n)
	}
}
