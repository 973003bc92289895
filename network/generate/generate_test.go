package generate_test

import (
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/generate"
)

func TestGeneratorsMakeClosedNetworks(t *testing.T) {
	for _, c := range []struct {
		arg                   string
		tensors, labels, rank int
	}{
		{"lattice:4x5", 20, 3*5 + 4*4, 4},
		{"lattice:3x3x3,bond=5", 27, 54, 6},
		{"regular:20", 20, 30, 3},
		{"regular:9,degree=8", 9, 36, 8},
		{"mps:10", 20, 2*9 + 10, 3},
		{"peps:3x3", 18, 2*12 + 9, 5},
		// Each side has a top, and 2 + 4 isometries and as many disentanglers.
		{"mera:8", 26, 2*(6+2*6) + 8, 4},
		{"circuit:1x1,depth=5", 2, 1, 1},
	} {
		n, err := generate.Parse(c.arg)
		if err != nil {
			t.Fatal(err)
		}
		net, _, err := n.Expr.Network(n.Specs)
		if err != nil {
			t.Fatal(err)
		}
		var rank int
		ends := make([][]int, len(net.Sizes))
		for i, term := range net.Inputs {
			for _, label := range term {
				ends[label], rank = append(ends[label], i), max(rank, len(term))
			}
		}
		if len(net.Inputs) != c.tensors || len(ends) != c.labels || rank != c.rank || slices.ContainsFunc(ends, func(e []int) bool { return len(e) != 2 }) {
			t.Errorf("%s has %d tensors of rank up to %d, joined by %d labels: %v", c.arg, len(net.Inputs), rank, len(ends), ends)
		}
	}
}

func TestRandomGeneratorsFollowTheirSeed(t *testing.T) {
	for _, arg := range []string{"regular:30", "circuit:4x4"} {
		var texts []string
		for _, seed := range []string{"1", "1", "2"} {
			n, err := generate.Parse(arg + ",seed=" + seed)
			if err != nil {
				t.Fatal(err)
			}
			texts = append(texts, n.Expr.String())
		}
		if texts[0] != texts[1] || texts[0] == texts[2] {
			t.Errorf("%s gave %q", arg, texts)
		}
	}
}

// The reference tries a step along each axis between every two sites, by their coordinates.
func TestBondsJoinNeighbors(t *testing.T) {
	for _, e := range [][3]int{{1, 1, 1}, {5, 1, 1}, {2, 3, 4}, {3, 1, 2}, {4, 0, 3}} {
		var sites [][3]int
		for z := range e[2] {
			for y := range e[1] {
				for x := range e[0] {
					sites = append(sites, [3]int{x, y, z})
				}
			}
		}
		for periodic, bonds := range map[bool]iter.Seq2[int, int]{false: generate.Bonds(e[:]...), true: generate.PeriodicBonds(e[:]...)} {
			got, want := map[[2]int]int{}, map[[2]int]int{}
			for a, b := range bonds {
				got[[2]int{a, b}]++
			}
			for a, site := range sites {
				for axis := range site {
					next := site
					if next[axis]++; periodic {
						next[axis] %= e[axis]
					}
					if b := slices.Index(sites, next); b >= 0 {
						want[[2]int{a, b}]++
					}
				}
			}
			if !maps.Equal(got, want) {
				t.Errorf("%v, periodic %v: got %v, want %v", e, periodic, got, want)
			}
		}
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	failure := func(_ network.Contraction, err error) error { return err }
	for _, c := range []struct {
		err  error
		want string
	}{
		{failure(generate.Lattice([]int{-2, -2}, 2)), "must be positive"},
		{failure(generate.Overlap([]int{4}, 2, 0)), "must be positive"},
		{failure(generate.Lattice([]int{math.MaxInt, math.MaxInt}, 2)), "axes in all"},
		{failure(generate.Circuit(2, 2, math.MaxInt, 0)), "axes in all"},
		{failure(generate.Regular(5, 3, 2, 0)), "one of them even"},
		{failure(generate.MERA(12, 2, 2)), "power of two"},
		{failure(generate.Parse("torus:4")), "lattice:AxBx"},
		{failure(generate.Parse("peps:4")), "want peps:AxB,"},
		{failure(generate.Parse("mps")), "want mps:N,"},
		{failure(generate.Parse("mps:4,bond=2,bond=2")), "unknown or repeated"},
		{failure(generate.Parse("mps:4,seed=2")), "unknown or repeated"},
		{failure(generate.Parse("mps:4,bond=0")), "bond must be a positive"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("got %v, want %q", c.err, c.want)
		}
	}
}
