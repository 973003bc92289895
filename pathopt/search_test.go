package pathopt_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tfx/tfx/pathopt"
)

func byName(t rapid.TB, name string, settings pathopt.Search) pathopt.Optimizer {
	t.Helper()
	o, err := pathopt.ByName(name, settings)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a long search")
	}
}

func shuffled(net *pathopt.Network, seed uint64) *pathopt.Network {
	mixed := *net
	mixed.Inputs = slices.Clone(net.Inputs)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(mixed.Inputs), reflect.Swapper(mixed.Inputs))
	return &mixed
}

func TestEveryOptimizerIsValidAndRepeatable(t *testing.T) {
	for _, name := range pathopt.Names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			most := 30
			if name == "optimal" || name == "connected" || name == "auto" {
				most = 12
			}
			rapid.Check(t, func(t *rapid.T) {
				net := drawNetwork(t, 1, most, rapid.SampledFrom([]int{1, 1, 0}).Draw(t, "minSize"))
				var last *pathopt.Tree
				settings := pathopt.Search{
					Seed:      rapid.Uint64().Draw(t, "seed"),
					Threads:   rapid.IntRange(1, 3).Draw(t, "threads"),
					Objective: pathopt.Objective(rapid.IntRange(0, 2).Draw(t, "objective")),
					Progress:  func(best *pathopt.Tree) { last = best },
				}
				if rapid.Bool().Draw(t, "limited") {
					settings.Limit = drawLimit(t, len(net.Inputs))
				}
				o := pathopt.WithWork(byName(t, name, settings), 3e6)
				tree := optimize(t, o, net)
				checkTree(t, net, tree)
				checkLimit(t, tree, settings.Limit)
				if last != tree {
					t.Fatal("the last report of progress is not the result")
				}
				if again := optimize(t, o, net); !reflect.DeepEqual(tree.Path(), again.Path()) || !slices.Equal(tree.Sliced(), again.Sliced()) {
					t.Fatalf("%v sliced at %v, then %v at %v", tree.Path(), tree.Sliced(), again.Path(), again.Sliced())
				}
			})
		})
	}
}

func TestSearchFindsTheOptimum(t *testing.T) {
	skipIfShort(t)
	// These are too large for the search to solve exactly within its budget.
	for name, net := range map[string]*pathopt.Network{
		"matrices": matrixChain(randomDims(41, 200, 900)...),
		"lattice":  lattice(5, 5, 8),
	} {
		got, want := optimize(t, pathopt.Search{Threads: 1}, net), optimize(t, pathopt.Optimal{}, net)
		if !near(got.Log2Flops(), want.Log2Flops()) {
			t.Errorf("%s: log2 flops is %v, want %v", name, got.Log2Flops(), want.Log2Flops())
		}
	}
}

// These networks list their operands in a good order. The last has more labels
// than the annealer holds at once.
func TestSearchMatchesKnownOrders(t *testing.T) {
	skipIfShort(t)
	for name, net := range map[string]*pathopt.Network{
		"lattice":    lattice(24, 24, 2),
		"grid model": gridModel(16, 16, 2),
		"circuit":    circuit(24, 60),
		"strip":      lattice(200, 12, 2),
	} {
		known := newTree(t, net, sweep(len(net.Inputs)))
		tree := optimize(t, pathopt.WithWork(pathopt.Search{Threads: 2}, 2e8), shuffled(net, 1))
		if tree.Log2Flops() > known.Log2Flops()+0.5 {
			t.Errorf("%s: log2 flops is %.2f, against %.2f", name, tree.Log2Flops(), known.Log2Flops())
		}
	}
}

func TestMethodsBeatGreedy(t *testing.T) {
	skipIfShort(t)
	net := regular(160)
	plain := optimize(t, pathopt.Greedy{}, net).Log2Flops()
	for _, name := range []string{"min-fill", "bisection", "anneal"} {
		tree := optimize(t, pathopt.WithWork(byName(t, name, pathopt.Search{Threads: 1}), 5e7), net)
		checkTree(t, net, tree)
		if tree.Log2Flops() > plain-3 {
			t.Errorf("%s: log2 flops is %.2f, and Greedy's %.2f", name, tree.Log2Flops(), plain)
		}
	}
}

// In a complete bipartite model, summing one label leaves those on its own side
// with no fill, though the new tensor has none of them.
func TestMinFillStaysOnOneSide(t *testing.T) {
	const side = 16
	net := &pathopt.Network{Sizes: slices.Repeat([]int{2}, 2*side)}
	for i := range side * side {
		net.Inputs = append(net.Inputs, []int{i / side, side + i%side})
	}
	for seed := range uint64(5) {
		o := pathopt.WithWork(byName(t, "min-fill", pathopt.Search{Seed: seed, Threads: 1}), 3e6)
		if tree := optimize(t, o, shuffled(net, seed)); tree.Log2Size() > side+1 {
			t.Errorf("seed %d: log2 size is %v, want at most %d", seed, tree.Log2Size(), side+1)
		}
	}
}

func TestEachObjectiveWinsOnItsMeasure(t *testing.T) {
	skipIfShort(t)
	net := regular(80)
	net.Sizes = randomDims(len(net.Sizes), 2, 6)
	measures := map[pathopt.Objective]func(*pathopt.Tree) float64{
		pathopt.Flops: (*pathopt.Tree).Log2Flops,
		pathopt.Size:  (*pathopt.Tree).Log2Size,
		pathopt.Time:  (*pathopt.Tree).Seconds,
	}
	trees := make(map[pathopt.Objective]*pathopt.Tree)
	for o := range measures {
		trees[o] = optimize(t, pathopt.Search{Threads: 1, Objective: o}, net)
	}
	for o, measure := range measures {
		for other, tree := range trees {
			if other != o && measure(tree) <= measure(trees[o]) {
				t.Errorf("%v is %v, and %v when minimizing %v", o, measure(trees[o]), measure(tree), other)
			}
		}
	}
}

func TestSlicingWhileSearchingBeatsSlicingAfter(t *testing.T) {
	skipIfShort(t)
	net, limit := regular(160), pathopt.Limit{Size: 1 << 8}
	after, err := pathopt.Slice(t.Context(), optimize(t, pathopt.Search{Threads: 1}, net), limit)
	if err != nil {
		t.Fatal(err)
	}
	during := optimize(t, pathopt.Search{Threads: 1, Limit: limit}, net)
	checkTree(t, net, during)
	checkLimit(t, during, limit)
	if during.Log2Flops() > after.Log2Flops()-1 {
		t.Errorf("log2 flops is %.2f, and %.2f by slicing afterward", during.Log2Flops(), after.Log2Flops())
	}
}

func TestSearchSlicesOutputLabels(t *testing.T) {
	net, limit := batched(lattice(6, 6, 2), 1000), pathopt.Limit{Size: 500}
	tree := optimize(t, pathopt.Search{Threads: 1, Limit: limit}, net)
	checkLimit(t, tree, limit)
	if !slices.Equal(tree.Sliced(), net.Output) {
		t.Errorf("sliced %v, want %v", tree.Sliced(), net.Output)
	}
}

func TestCancelledSearchReturnsItsBest(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	net := regular(300)
	var seen []*pathopt.Tree
	s := pathopt.Search{Time: time.Hour, Progress: func(best *pathopt.Tree) {
		if seen = append(seen, best); len(seen) == 3 {
			cancel()
		}
	}}
	tree, err := s.Optimize(ctx, net)
	if err != nil {
		t.Fatal(err)
	}
	checkTree(t, net, tree)
	for i, earlier := range seen[:len(seen)-1] {
		if seen[i+1].Log2Flops() > earlier.Log2Flops() {
			t.Errorf("progress went from %v to %v", earlier.Log2Flops(), seen[i+1].Log2Flops())
		}
	}
	if _, err := s.Optimize(ctx, net); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled beforehand: error %v, want context.Canceled", err)
	}
}

// Wherever the search is cut short, it has a whole tree or none.
func TestSearchSurvivesCancellationAnywhere(t *testing.T) {
	skipIfShort(t)
	net, limit := regular(60), pathopt.Limit{Size: 64}
	for polls := range 150 {
		tree, err := pathopt.Search{Threads: 1, Limit: limit}.Optimize(&expiring{t.Context(), polls}, net)
		if errors.Is(err, context.Canceled) && polls < 10 {
			continue
		} else if err != nil {
			t.Fatalf("after %d polls: %v", polls, err)
		}
		checkTree(t, net, tree)
		checkLimit(t, tree, limit)
	}
}

func TestShortestBudgetGivesATree(t *testing.T) {
	for name, net := range hardForGreedy(200) {
		t.Run(name, func(t *testing.T) { checkTree(t, net, optimize(t, pathopt.Search{Time: 1}, net)) })
	}
}

func TestBadSettings(t *testing.T) {
	for want, s := range map[string]pathopt.Search{
		"time -1s":     {Time: -time.Second},
		"-1 threads":   {Threads: -1},
		"2000 threads": {Threads: 2000},
		"Objective(3)": {Objective: 3},
		"negative":     {Limit: pathopt.Limit{Size: -1}},
	} {
		_, direct := s.Optimize(t.Context(), scalars(3))
		_, named := pathopt.ByName("greedy", s)
		for _, err := range []error{direct, named} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("error %v, want one with %q", err, want)
			}
		}
	}
	if _, err := pathopt.ByName("best", pathopt.Search{}); err == nil || !strings.Contains(err.Error(), "min-fill") {
		t.Errorf("error %v, want one that lists the names", err)
	}
	if _, err := (pathopt.Search{Limit: pathopt.Limit{Peak: 1}}).Optimize(t.Context(), lattice(4, 5, 2)); !errors.Is(err, pathopt.ErrTooLarge) {
		t.Errorf("an impossible limit: error %v, want ErrTooLarge", err)
	}
}
