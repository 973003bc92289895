package network_test

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/cmplx"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

type index = network.Index

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func random(seed uint64, indices ...index) *network.Tensor {
	return network.Random(tensor.Complex128, seed, indices...)
}

// same fails unless the tensors have the same indices and elements.
func same(t *testing.T, what string, got, want *network.Tensor) {
	t.Helper()
	worst, err := engine.Eval(got.Sub(want).Value().Abs().Max().Cast(tensor.Float64))
	if err != nil || !(must(worst.At()).(float64) < 1e-11) {
		t.Fatalf("%s: error %v\ngot  %v\nwant %v", what, err, got, want)
	}
}

// positions calls f with every way to fix the indices.
func positions(indices []index, fixed map[index]int, f func(map[index]int)) {
	if len(indices) == 0 {
		f(fixed)
		return
	}
	for p := range indices[0].Dim() {
		fixed[indices[0]] = p
		positions(indices[1:], fixed, f)
	}
}

func element(t *network.Tensor, fixed map[index]int) complex128 {
	var at []int
	for _, i := range t.Indices() {
		at = append(at, fixed[i])
	}
	return must(must(t.Value().Cast(tensor.Complex128).Tensor()).At(at...)).(complex128)
}

func randomNetwork(r *rand.Rand) (n *network.Network, uses map[index]int) {
	base := []index{network.NewIndex(2), network.NewIndex(2), network.NewIndex(3, "a"), network.NewIndex(1)}
	pool := append(base, base[0].Prime(), base[2].WithTags("b"))
	n, uses = new(network.Network), map[index]int{}
	for k := range 1 + r.IntN(5) {
		var indices []index
		for _, at := range r.Perm(len(pool))[:r.IntN(4)] {
			indices = append(indices, pool[at])
			uses[pool[at]]++
		}
		n.Add(random(r.Uint64(), indices...), fmt.Sprint("parity=", k%2), "any")
	}
	return n, uses
}

func TestContractionsAgainstLoops(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		n, uses := randomNetwork(r)
		var keep, open, summed []index
		for _, x := range n.Tensors() {
			for _, i := range x.Indices() {
				switch {
				case slices.Contains(open, i) || slices.Contains(summed, i):
				case uses[i] == 1:
					open = append(open, i)
				case r.IntN(4) == 0:
					open, keep = append(open, i), append(keep, i)
				default:
					summed = append(summed, i)
				}
			}
		}
		got := n.Contract(keep...)
		if !slices.Equal(got.Indices(), open) {
			t.Fatalf("the indices are %v, want %v: %v", got.Indices(), open, got.Err())
		}
		positions(open, map[index]int{}, func(fixed map[index]int) {
			var want complex128
			positions(summed, maps.Clone(fixed), func(fixed map[index]int) {
				term := 1 + 0i
				for _, x := range n.Tensors() {
					term *= element(x, fixed)
				}
				want += term
			})
			if x := element(got, fixed); !(cmplx.Abs(x-want) < 1e-12) {
				t.Fatalf("got %v at %v, want %v", x, fixed, want)
			}
		})
		same(t, "in two parts", n.Merge("any, parity=0", keep...).Contract(keep...), got)
		for _, x := range n.Tensors() {
			same(t, "a tensor times its environment", x.Mul(n.Environment(x)), n.Contract())
		}
	}
}

func TestEnvironmentIsTheGradient(t *testing.T) {
	i, j, k := network.NewIndex(2), network.NewIndex(3), network.NewIndex(4)
	build := func(a *network.Tensor) (n *network.Network) {
		n = new(network.Network)
		n.Add(a)
		n.Add(random(1, j, k))
		n.Add(random(2, k, i, j))
		return n
	}
	a := random(3, i, j)
	f := ad.Grad(func(v *graph.Value) *graph.Value { return build(network.New(v, i, j)).Contract().Value().Real() })
	for _, gradient := range []*graph.Value{f(a.Value()), ad.Jit(f)(a.Value()), f(graph.SymbolicData(must(a.Value().Tensor())))} {
		same(t, "the gradient", network.New(gradient, i, j), build(a).Environment(a).Conj())
	}
}

func TestIndices(t *testing.T) {
	i := network.NewIndex(2, "site, n=3", "site", "")
	if !slices.Equal(i.Tags(), []string{"n=3", "site"}) || !i.HasTags("n=3,site") || i.HasTags("n") || i.Dim() != 2 || i.Prime().Level() != 1 {
		t.Errorf("the index is %v", i)
	}
	if i == network.NewIndex(2, "site,n=3") || i == i.Prime() || i == i.WithTags("site") || i != i.Prime().WithLevel(0).WithTags("n=3", "site") {
		t.Error("identity, tags and level do not make an index")
	}
	j, k, fused := network.NewIndex(3), network.NewIndex(2), network.NewIndex(6)
	a := network.FromRowMajor([]float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, i, j, k)
	same(t, "fused", a.Fuse(fused, j, i).At(k, 1), network.FromRowMajor([]float64{1, 3, 5, 7, 9, 11}, fused))
	same(t, "split", a.Fuse(fused, k, j).Split(fused, k, j), a)
	same(t, "summed", a.Sum(k, i), network.FromRowMajor([]float64{14, 22, 30}, j))
	same(t, "a trace", a.Mul(network.Delta(tensor.Float64, i, k)), network.FromRowMajor([]float64{7, 11, 15}, j))
	same(t, "a loop", network.Contract(network.Delta(tensor.Float64, i, k), network.Delta(tensor.Float64, k, i)), network.FromRowMajor([]float64{2}))
	same(t, "replaced", a.Prime().Unprime(i.Prime(), k.Prime()).Replace(j.Prime(), j).Scale(2), a.Add(a))
	same(t, "relabelled", a.Relabel(index.Prime), a.Prime(i).Prime(j, k))
	if got := a.Prime(j).Common(a); !slices.Equal(got, []index{i, k}) || !slices.Equal(a.Indices("site"), []index{i}) {
		t.Errorf("the common indices are %v", got)
	}
	if x, err := a.Mul(a).Item(); x != 506 || err != nil {
		t.Errorf("the square is %v, %v", x, err)
	}
}

func TestNcon(t *testing.T) {
	i, j, k, l := network.NewIndex(2), network.NewIndex(3), network.NewIndex(4), network.NewIndex(2)
	a, b := random(1, i, j), random(2, l, j, k, l.Prime())
	got := network.Ncon([]*graph.Value{a.Value(), b.Value()}, []int{-2, 7}, []int{1, 7, -1, 1})
	same(t, "ncon", network.New(got, k, i), network.Contract(a, b, network.Delta(tensor.Float64, l, l.Prime())))
}

func TestBadInput(t *testing.T) {
	i, j, one := network.NewIndex(2, "i"), network.NewIndex(3, "j"), network.NewIndex(1)
	a, wide := random(1, i, j), network.NewIndex(1<<20)
	var n network.Network
	n.Add(a, "a")
	var unmade *network.Network
	unmade.Add(a, "a")
	ncon := func(labels ...[]int) *network.Tensor {
		return network.New(network.Ncon([]*graph.Value{a.Value(), random(1, one).Value()}, labels...), i)
	}
	for _, c := range []struct {
		got  *network.Tensor
		want string
	}{
		{network.New(a.Value(), i), "1 indices for 2 axes"},
		{network.New(a.Value(), j, i), "has shape [2 3]; give it shape [3 2]"},
		{network.New(graph.SymbolicData(must(a.Value().Tensor())), i, one), "give it shape [2 1]"},
		{network.New(nil), "nil"},
		{random(1, i, i), "given twice"},
		{random(1, index{}), "NewIndex"},
		{random(1, network.NewIndex(-2)), "negative"},
		{random(1, network.NewIndex(network.AnyDim)), "no fixed size"},
		{network.FromRowMajor([]float64{1}, i), "shape"},
		{network.Delta(tensor.Float64, i, j), "differ in size"},
		{network.Delta(tensor.Float64, network.NewIndex(network.AnyDim)), "no fixed size"},
		{network.Delta(tensor.Float64, wide, wide.Prime(), wide.Prime().Prime()), "not enough memory"},
		{a.Add(a.Prime(j)), "no index (3 #"},
		{a.Add(a.Mul(random(1, one))), "also has the indices [(1 #"},
		{a.Add(nil), "nil"},
		{a.Mul(new(network.Tensor)), "nil"},
		{a.Prime(one), "prime("},
		{a.Replace(i, j), "given twice"},
		{a.Replace(i, one), "give it shape"},
		{a.Fuse(one, i, j), "fuse("},
		{a.Split(j, i.Prime(), one), "do not fill"},
		{a.At(i, 2), "cannot slice"},
		{a.Sum(i, i), "twice"},
		{a.Map((*graph.Value).Sum), "2 indices for 0 axes"},
		{unmade.Contract(), "Network is nil"},
		{unmade.Select("a").Contract(), "Network is nil"},
		{n.Contract(one), "to keep"},
		{n.Merge("b").Contract(), `the tags "b"`},
		{n.Environment(a.Conj()), "not in the network"},
		{ncon([]int{-1, 1}), "1 lists of labels for 2"},
		{ncon([]int{-1, 1}, []int{2}), "label 1 is on 1 axes"},
		{ncon([]int{-2, 1}, []int{1}), "label -2"},
		{ncon([]int{-1, 0}, []int{0}), "label 0"},
		{ncon([]int{-1, 1}, []int{1}), "sizes 3 and 1"},
	} {
		if _, err := engine.Eval(c.got.Conj().Value()); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "network_test.go:") {
			t.Errorf("the error %q lacks %q or a line", err, c.want)
		}
	}
}

func sample() *network.Network {
	site, bond := network.NewIndex(2, `site,σ<&>"`), network.NewIndex(3, "bond").Prime()
	var n network.Network
	n.Add(network.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, site, bond), "left", "</text><script>")
	n.Add(network.FromRowMajor([]complex64{1i, 2, 3}, bond), "right")
	n.Add(network.New(graph.Scalar(2)))
	return &n
}

func TestFiles(t *testing.T) {
	n, path := sample(), filepath.Join(t.TempDir(), "network.npz")
	if err := n.Save(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	loaded := must(network.Load(path))
	for k, x := range loaded.Tensors() {
		if same(t, "a loaded tensor", x, n.Tensors()[k]); !slices.Equal(loaded.Tags(x), n.Tags(n.Tensors()[k])) {
			t.Errorf("tensor %d has the tags %q", k, loaded.Tags(x))
		}
	}
	stored := must(network.Load("../testdata/network-v1.npz"))
	open := stored.Select("left").Tensors()[0].Indices("site")
	same(t, "the stored network", stored.Contract(), network.FromRowMajor([]complex128{26 + 2i, 56 + 8i}, open...))

	// This has a fermionic matrix, and the same with its legs fused.
	both := must(network.Load("../testdata/network-v2.npz")).Tensors()
	i, j := both[0].Indices("i")[0], both[0].Indices("j")[0]
	want := network.FromRowMajor([]float64{1, 0, 0, 0, 2, 3, 0, 4, 5}, i, j)
	same(t, "the stored blocks", both[0].Permute(i, j).Dense(), want)
	same(t, "the stored fused blocks", both[1].Split(both[1].Indices()[0], j, i).Permute(i, j).Dense(), want)
	if got := i.Space().String(); got != "{N=0,k=0: 1; N=1,k=2: 2}" || !i.Space().Group()[0].Fermionic || !both[0].Leg(j).In {
		t.Errorf("the stored index has %v under %v", got, i.Space().Group())
	}

	before := must(os.ReadFile(path))
	n.Add(network.New(graph.Input(tensor.Float64)))
	if err := n.Save(t.Context(), path); !errors.Is(err, graph.ErrNoData) || !bytes.Equal(before, must(os.ReadFile(path))) {
		t.Errorf("saving a placeholder gave %v, or changed the file", err)
	}
}

func TestDamagedFiles(t *testing.T) {
	const index = `"indices":[{"id":"1","dim":2}]`
	sectors := func(list string) string {
		return `{"version":2,"indices":[{"id":"1","dim":2,"space":{"group":[{"name":"N"}],"sectors":[` + list + `]}}],`
	}
	const two = `{"charge":[0],"dim":1},{"charge":[1],"dim":1}`
	for text, want := range map[string]string{
		``:              "not a saved network",
		`{"version":3}`: "version 3",
		`{"version":1`:  "tfx_network",
		`{"version":1}`: "does not describe the array t0",
		`{"version":1,"tensors":[{"indices":[0]}]}`:                                "has index 0, of 0",
		`{"version":1,` + index + `,"tensors":[{"indices":[]}]}`:                   "0 indices for 1 axes",
		`{"version":1,` + index + `,"tensors":[{"indices":[0]},{}]}`:               "t1",
		`{"version":1,"indices":[{"id":"1","dim":3}],"tensors":[{"indices":[0]}]}`: "shape [3]",

		sectors(`{"charge":[0],"dim":3}`) + `"tensors":[]}`:                              "its sectors have 3 states",
		sectors(`{"charge":[0,0],"dim":2}`) + `"tensors":[]}`:                            "one number for each factor",
		sectors(two) + `"tensors":[{"indices":[0],"blocks":{"in":[]}}]}`:                 "do not fit its 1 indices",
		sectors(two) + `"tensors":[{"indices":[0],"blocks":{"in":[true]}}]}`:             "the blocks have 1 elements, not 2",
		`{"version":2,` + index + `,"tensors":[{"indices":[0],"blocks":{"in":[true]}}]}`: "has no sectors",
	} {
		path := filepath.Join(t.TempDir(), "damaged.npz")
		arrays := map[string]*tensor.Tensor{"t0": must(tensor.Zeros(tensor.Float64, 2))}
		if text != "" {
			arrays["tfx_network"] = must(tensor.FromColMajor([]rune(text), len(text)))
		}
		err := npy.SaveArchive(t.Context(), path, arrays)
		if err == nil {
			_, err = network.Load(path)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

func TestPictures(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for k := range 40 {
		n, uses := randomNetwork(r)
		if k == 0 {
			n, uses = sample(), nil
		}
		var picture bytes.Buffer
		if err := n.WriteSVG(&picture); err != nil || strings.Contains(picture.String(), "NaN") {
			t.Fatal(err, &picture)
		}
		counts, texts := map[string]int{}, ""
		for d := xml.NewDecoder(&picture); ; {
			token, err := d.Token()
			if errors.Is(err, io.EOF) {
				break
			}
			switch token := must(token, err).(type) {
			case xml.StartElement:
				counts[token.Name.Local]++
			case xml.CharData:
				texts += string(token)
			}
		}
		discs, lines := len(n.Tensors()), 0
		for _, on := range uses {
			if lines++; on > 2 {
				discs, lines = discs+1, lines+on-1
			}
		}
		if k == 0 && (counts["script"] > 0 || !strings.Contains(texts, "</text><script>")) || k > 0 && (counts["circle"] != discs || counts["path"] != lines) {
			t.Errorf("picture %d has %v and the text %q", k, counts, texts)
		}
	}
}

func TestCopiesOfANetworkAreSeparate(t *testing.T) {
	var base network.Network
	for size := range 9 {
		copies := []network.Network{base, base, base}
		var adding sync.WaitGroup
		for k := range copies {
			adding.Go(func() { copies[k].Add(network.FromRowMajor([]float64{float64(k)}), fmt.Sprint(k)) })
		}
		adding.Wait()
		base.Add(network.FromRowMajor([]float64{2}))
		for k, n := range copies {
			got, tags := must(n.Contract().Item()), n.Tags(n.Tensors()[size])
			if got != complex(float64(k<<size), 0) || !slices.Equal(tags, []string{fmt.Sprint(k)}) {
				t.Errorf("copy %d of %d tensors gives %v, and its last has the tags %v", k, size, got, tags)
			}
		}
	}
}

func TestSumCountsButAContractionDoesNot(t *testing.T) {
	i := network.NewIndex(3)
	mask := network.FromRowMajor([]bool{true, false, true}, i)
	if count, either := must(mask.Sum(i).Item()), mask.Mul(mask).Value(); count != 2 || either.DType() != tensor.Bool {
		t.Errorf("got %v and %v", count, either.Meta())
	}
}
