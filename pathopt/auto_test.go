package pathopt_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfx/tfx/pathopt"
)

// traffic is the documented cost of moving an element, in multiply-adds.
const traffic = 20

func TestAutoMinimizesRunTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		net := drawNetwork(t, 1, 6, 1)
		got, want := weightedCost(net, optimize(t, pathopt.Auto{}, net), traffic), bruteForce(net, traffic)
		if !near(math.Log2(got), math.Log2(want)) {
			t.Fatalf("cost is %v, want %v", got, want)
		}
	})
}

// sweep absorbs the operands into one tensor, first to last.
func sweep(n int) pathopt.Path {
	path := pathopt.Path{{0, 1}}
	for last := n - 2; last > 0; last-- {
		path = append(path, []int{0, last})
	}
	return path
}

// These networks list their operands in a good order, which Auto must match
// after they are shuffled, if enough runs repay the search.
func TestAutoMatchesKnownOrders(t *testing.T) {
	for name, net := range map[string]*pathopt.Network{
		"lattice":        lattice(8, 8, 3),
		"ladder":         lattice(40, 2, 16),
		"grid model":     gridModel(7, 7, 4),
		"circuit":        circuit(14, 24),
		"sequence model": sequenceModel(20, 16, 8, 500),
	} {
		known := newTree(t, net, sweep(len(net.Inputs)))
		want := weightedCost(net, known, traffic)
		for seed := range uint64(3) {
			rand.New(rand.NewPCG(seed, 0)).Shuffle(len(net.Inputs), reflect.Swapper(net.Inputs))
			tree := optimize(t, pathopt.Auto{Seed: seed, Runs: 20}, net)
			checkTree(t, net, tree)
			got := weightedCost(net, tree, traffic)
			if got > 1.1*want || tree.Log2Size() > known.Log2Size()+1 {
				t.Errorf("%s, seed %d: cost %.3g and log2 size %.1f, against %.3g and %.1f", name, seed, got, tree.Log2Size(), want, known.Log2Size())
			}
		}
	}
}

func TestAutoIsRepeatable(t *testing.T) {
	net := regular(100)
	if a, b := optimize(t, pathopt.Auto{Seed: 3}, net), optimize(t, pathopt.Auto{Seed: 3}, net); !reflect.DeepEqual(a.Path(), b.Path()) {
		t.Errorf("paths %v, then %v", a.Path(), b.Path())
	}
}

func TestAutoEffortFollowsRunTime(t *testing.T) {
	for name, c := range map[string]struct {
		net  *pathopt.Network
		most int64
	}{
		"three matrices": {matrixChain(64, 64, 64, 64), 1e3},
		"small lattice":  {lattice(4, 4, 2), 1e5},
		"larger lattice": {lattice(10, 10, 2), 1e7},
		// Its greedy tree would take years, and a good one a millisecond.
		"grid model": {shuffled(gridModel(14, 14, 2), 0), 2e7},
	} {
		if work, err := pathopt.Work(t.Context(), c.net, true); err != nil || work > c.most {
			t.Errorf("%s: %d units of work, want at most %d; error %v", name, work, c.most, err)
		}
	}
}

func TestSearchTakesExtremeRates(t *testing.T) {
	for _, rates := range []pathopt.Rates{{Steps: 1e18, MultiplyAdds: 1e18, Elements: 1}, {Steps: 1e18, MultiplyAdds: 1, Elements: 1e18}} {
		net := lattice(5, 5, 3)
		net.Rates = rates
		tree := optimize(t, pathopt.Search{Objective: pathopt.Time, Threads: 1}, net)
		var sum float64
		for _, step := range tree.Steps() {
			sum += step.Seconds
		}
		if known := newTree(t, net, sweep(len(net.Inputs))); !(tree.Seconds() <= known.Seconds()) || !nearTime(sum, tree.Seconds()) {
			t.Errorf("%+v: %v seconds, of steps that take %v, against %v for a sweep", rates, tree.Seconds(), sum, known.Seconds())
		}
	}
}

func TestAutoWinsBackItsSearch(t *testing.T) {
	const workTime, stepSetup = 1.25e-9, 5e-6
	for name, net := range map[string]*pathopt.Network{
		"equal matrices": matrixChain(slices.Repeat([]int{100}, 101)...),
		"small matrices": matrixChain(randomDims(101, 2, 9)...),
		"mixed matrices": matrixChain(randomDims(101, 20, 170)...),
		"small lattice":  lattice(6, 6, 4),
		"large lattice":  lattice(10, 10, 3),
	} {
		total := func(o pathopt.Optimizer, auto bool) float64 {
			work, err := pathopt.Work(t.Context(), net, auto)
			if err != nil {
				t.Fatal(err)
			}
			return workTime*float64(work) + stepSetup*float64(len(net.Inputs)) + optimize(t, o, net).Seconds()
		}
		if auto, greedy := total(pathopt.Auto{}, true), total(pathopt.Greedy{}, false); auto > 1.2*greedy {
			t.Errorf("%s: %.3g s predicted, against %.3g for greedy", name, auto, greedy)
		}
	}
	net := lattice(6, 6, 4)
	if once, often := optimize(t, pathopt.Auto{}, net), optimize(t, pathopt.Auto{Runs: 100}, net); often.Seconds() > 0.8*once.Seconds() {
		t.Errorf("the tree for many runs takes %v s, and that for one %v", often.Seconds(), once.Seconds())
	}
}
