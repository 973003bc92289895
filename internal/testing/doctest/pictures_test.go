package doctest

import (
	"flag"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

var update = flag.Bool("update", false, "draw the diagrams of the docs again")

// diagrams has the network of each picture that tfx draws for the docs, by the name of its file.
var diagrams = map[string]func(n *network.Network){
	"matrices.svg": func(n *network.Network) {
		i, j, k := network.NewIndex(200, "i"), network.NewIndex(300, "j"), network.NewIndex(400, "k")
		n.Add(dense(i, j), "A")
		n.Add(dense(j, k), "B")
		n.Add(dense(k), "v")
	},
	"ising.svg": func(n *network.Network) {
		spins := indices(9, 2)
		for i, j := range generate.Bonds(3, 3) {
			n.Add(dense(spins[i], spins[j]), "W")
		}
	},
	"environment.svg": func(n *network.Network) {
		i, j, k := network.NewIndex(2, "i"), network.NewIndex(2, "j"), network.NewIndex(2, "k")
		n.Add(dense(i, k), "C")
		n.Add(dense(k, j), "B")
	},
	"ring.svg": func(n *network.Network) {
		i, j, k := network.NewIndex(2, "i"), network.NewIndex(2, "j"), network.NewIndex(2, "k")
		n.Add(dense(i, j), "A")
		n.Add(dense(j, k), "B")
		n.Add(dense(k, i), "C")
	},
	"periodic-mps.svg": func(n *network.Network) {
		bonds := indices(8, 3)
		for j, bond := range bonds {
			n.Add(dense(bond, network.NewIndex(2), bonds[(j+1)%len(bonds)]), "A")
		}
	},
	"mpo.svg": func(n *network.Network) {
		h, _ := heisenberg(4)
		*n = *h.Network()
	},
	"mps.svg": func(n *network.Network) {
		h, neel := heisenberg(6)
		*n = *must(mps.DMRG(ctx, h, neel, mps.DMRGOptions{BondDims: []int{8}})).State.Network()
	},
	"symmetric-svd.svg": func(n *network.Network) {
		spin := must(symmetry.FromCharges(symmetry.Group{symmetry.U1("Sz")}, symmetry.Charge{1}, symmetry.Charge{-1}))
		var legs []network.Leg
		for _, tag := range []string{"a", "b", "c", "d"} {
			legs = append(legs, network.NewSymmetricIndex(spin, tag).Out())
		}
		psi := network.RandomSymmetric(tensor.Float64, 1, symmetry.Charge{0}, legs...)
		f := psi.SVD(linalg.Truncation{MaxRank: 3, Absorb: linalg.AbsorbRight}, legs[0].Index, legs[1].Index)
		n.Add(f.Left, "Left")
		n.Add(f.Right, "Right")
	},
}

func must[T any](x T, err error) T {
	check(err)
	return x
}

func dense(indices ...network.Index) *network.Tensor {
	return network.Random(tensor.Float64, 1, indices...)
}

func indices(count, dim int) (list []network.Index) {
	for range count {
		list = append(list, network.NewIndex(dim))
	}
	return list
}

func heisenberg(n int) (h *mps.MPO, neel *mps.MPS) {
	spin := must(mps.SpinSite(0.5, "Sz"))
	sites := must(mps.Chain(n, spin))
	var terms mps.Sum
	for j := range n - 1 {
		terms.Add(1, spin.Op("Sz", j), spin.Op("Sz", j+1))
		terms.AddWithConjugate(0.5, spin.Op("S+", j), spin.Op("S-", j+1))
	}
	return must(terms.MPO(sites)), must(spin.Product(sites, "up", "down"))
}

func TestDiagramsAreCurrent(t *testing.T) {
	paths := map[string]string{}
	for _, p := range readPages(t) {
		for _, link := range p.links {
			paths[filepath.Base(link)] = filepath.Join(filepath.Dir(p.path), link)
		}
	}
	for name, build := range diagrams {
		if paths[name] == "" {
			t.Errorf("no page shows %s", name)
			continue
		}
		var n network.Network
		build(&n)
		var drawn strings.Builder
		check(n.WriteSVG(&drawn))
		if *update {
			check(os.WriteFile(paths[name], []byte(drawn.String()), 0o666))
		}
		if shown, err := os.ReadFile(paths[name]); err != nil || !looksAlike(string(shown), drawn.String()) {
			t.Errorf("%s is not as tfx draws it; run this test with -update, and look at it", paths[name])
		}
	}
}

var coordinate = regexp.MustCompile(`-?\d+\.\d\b`)

// looksAlike lets the last digits of coordinates differ, as they may between processors.
func looksAlike(a, b string) bool {
	near := func(x, y string) bool {
		return math.Abs(must(strconv.ParseFloat(x, 64))-must(strconv.ParseFloat(y, 64))) < 0.25
	}
	return normal(coordinate.ReplaceAllString(a, "")) == normal(coordinate.ReplaceAllString(b, "")) &&
		slices.EqualFunc(coordinate.FindAllString(a, -1), coordinate.FindAllString(b, -1), near)
}
