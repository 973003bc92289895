package network

import (
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/tensor"
)

type params = map[string]int

// generator makes closed networks. Its argument is NAME:EXTENTS[,KEY=VALUE]...
type generator struct {
	name, extents, about string
	defaults             params
	// axes is at least the number of axes for each site of the extents.
	axes  func(extents []int, p params) float64
	build func(b *builder, extents []int, p params) error
}

var generators = []generator{
	{"lattice", "AxBx...", "a hypercubic lattice with open boundaries", params{"bond": 2},
		func(e []int, _ params) float64 { return 2 * float64(len(e)) }, lattice},
	{"regular", "N", "a random regular graph", params{"degree": 3, "bond": 2, "seed": 0},
		func(_ []int, p params) float64 { return float64(p["degree"]) }, regular},
	{"mps", "N", "the overlap of two matrix product states", params{"bond": 32, "phys": 2},
		func([]int, params) float64 { return 6 }, overlap},
	{"peps", "AxB", "the overlap of two PEPS", params{"bond": 3, "phys": 2},
		func([]int, params) float64 { return 10 }, overlap},
	{"mera", "N", "the overlap of two binary MERAs on a ring of N sites", params{"bond": 4, "phys": 2},
		func([]int, params) float64 { return 16 }, mera},
	{"circuit", "AxB", "an amplitude of a random circuit on a grid of qubits", params{"depth": 12, "seed": 0},
		func(_ []int, p params) float64 { return 2 + 2*float64(p["depth"]) }, circuit},
}

// Generators describes each generator on a line, with its default settings.
func Generators() string {
	var text strings.Builder
	for _, g := range generators {
		fmt.Fprintf(&text, "  %-36s %s\n", g.usage(), g.about)
	}
	return text.String()
}

// GeneratorNames returns the names of the generators.
func GeneratorNames() (names []string) {
	for _, g := range generators {
		names = append(names, g.name)
	}
	return names
}

func (g generator) usage() string {
	usage := g.name + ":" + g.extents
	for _, key := range slices.Sorted(maps.Keys(g.defaults)) {
		usage += fmt.Sprintf(",%s=%d", key, g.defaults[key])
	}
	return usage
}

func generate(name, text string) (*Network, error) {
	i := slices.IndexFunc(generators, func(g generator) bool { return g.name == name })
	if i < 0 {
		return nil, fmt.Errorf("%s:%s is neither a file nor one of the generators:\n%s", name, text, strings.TrimSuffix(Generators(), "\n"))
	}
	g, b := generators[i], new(builder)
	extents, p, err := g.parse(text)
	if err == nil {
		err = g.build(b, extents, p)
	}
	if err != nil {
		return nil, fmt.Errorf("%s:%s: %w", name, text, err)
	}
	n := &Network{Name: name + ":" + text, names: make([]Label, len(b.sizes))}
	for label := range n.names {
		n.names[label] = Label{strconv.Itoa(label), true}
	}
	for _, labels := range b.tensors {
		spec := tensor.Spec{DType: tensor.Float64}
		for _, label := range labels {
			spec.Shape = append(spec.Shape, b.sizes[label])
		}
		n.Specs = append(n.Specs, spec)
	}
	n.Expr, err = einsum.FromLabels(b.tensors, nil)
	return n, err
}

func (g generator) parse(text string) (extents []int, p params, err error) {
	words := strings.Split(text, ",")
	extents, err = parseShape(words[0])
	rank := strings.Count(g.extents, "x") + 1
	if err != nil || len(extents) == 0 || slices.Contains(extents, 0) || len(extents) != rank && !strings.HasSuffix(g.extents, "...") {
		return nil, nil, fmt.Errorf("want %s, in which the settings are optional", g.usage())
	}
	p, given := maps.Clone(g.defaults), map[string]bool{}
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(strings.TrimSpace(word), "=")
		if _, known := p[key]; !known || given[key] {
			return nil, nil, fmt.Errorf("the setting %q is unknown or repeated: want %s", key, g.usage())
		}
		if p[key], err = strconv.Atoi(value); err != nil || p[key] < 1 && key != "seed" {
			return nil, nil, fmt.Errorf("%s must be a positive whole number, not %q", key, value)
		}
		given[key] = true
	}
	axes := g.axes(extents, p)
	for _, n := range extents {
		axes *= float64(n)
	}
	if axes > maxAxes {
		return nil, nil, errTooLarge
	}
	return extents, p, hostmem.Check(bytesPerValue * axes)
}

type builder struct {
	tensors [][]int
	sizes   []int
}

// add makes n tensors and returns the first.
func (b *builder) add(n int) int {
	b.tensors = append(b.tensors, make([][]int, n)...)
	return len(b.tensors) - n
}

// join puts a new label on two tensors.
func (b *builder) join(size, x, y int) {
	b.tensors[x], b.tensors[y] = append(b.tensors[x], len(b.sizes)), append(b.tensors[y], len(b.sizes))
	b.sizes = append(b.sizes, size)
}

func lattice(b *builder, extents []int, p params) error {
	sites := 1
	for _, n := range extents {
		sites *= n
	}
	first := b.add(sites)
	for site := range sites {
		stride := 1
		for _, n := range extents {
			if site/stride%n > 0 {
				b.join(p["bond"], first+site-stride, first+site)
			}
			stride *= n
		}
	}
	return nil
}

func overlap(b *builder, extents []int, p params) error {
	err := errors.Join(lattice(b, extents, p), lattice(b, extents, p))
	sites := len(b.tensors) / 2
	for site := range sites {
		b.join(p["phys"], site, sites+site)
	}
	return err
}

// regular shuffles a circulant graph by swapping the ends of edges, which keeps
// it free of loops and double edges at any degree.
func regular(b *builder, extents []int, p params) error {
	const swapsPerEdge = 20
	n, degree := extents[0], p["degree"]
	if degree >= n || n*degree%2 != 0 {
		return errors.New("the degree must be less than N, and one of them even")
	}
	type edge [2]int
	ordered := func(x, y int) edge { return edge{min(x, y), max(x, y)} }
	var edges []edge
	present := map[edge]bool{}
	for x := range n {
		for k := range (degree + 1) / 2 {
			e := ordered(x, (x+k+1)%n)
			if k == degree/2 {
				e = ordered(x, (x+n/2)%n)
			}
			if !present[e] {
				edges, present[e] = append(edges, e), true
			}
		}
	}
	rng := rand.New(rand.NewPCG(uint64(p["seed"]), 0))
	for range swapsPerEdge * len(edges) {
		e, f, end := &edges[rng.IntN(len(edges))], &edges[rng.IntN(len(edges))], rng.IntN(2)
		g, h := ordered(e[0], f[end]), ordered(e[1], f[1-end])
		if g[0] != g[1] && h[0] != h[1] && !present[g] && !present[h] {
			delete(present, *e)
			delete(present, *f)
			*e, *f, present[g], present[h] = g, h, true, true
		}
	}
	b.add(n)
	for _, e := range edges {
		b.join(p["bond"], e[0], e[1])
	}
	return nil
}

// gate puts a new tensor on wires, each of which is known by its latest tensor.
func (b *builder) gate(size int, wires ...*int) int {
	t := b.add(1)
	for _, wire := range wires {
		b.join(size, *wire, t)
		*wire = t
	}
	return t
}

func mera(b *builder, extents []int, p params) error {
	n := extents[0]
	if n < 4 || bits.OnesCount(uint(n)) != 1 {
		return errors.New("N must be a power of two, from 4") //nolint:staticcheck // N is a name
	}
	var layers [2][]int
	for side := range layers {
		top := b.add(1)
		wires := []int{top, top}
		for len(wires) < n {
			var finer []int
			for i := range wires {
				isometry := b.gate(p["bond"], &wires[i])
				finer = append(finer, isometry, isometry)
			}
			size := p["bond"]
			if wires = finer; len(wires) == n {
				size = p["phys"]
			}
			for i := 1; i < len(wires); i += 2 {
				b.gate(size, &wires[i], &wires[(i+1)%len(wires)])
			}
		}
		layers[side] = wires
	}
	for site := range n {
		b.join(p["phys"], layers[0][site], layers[1][site])
	}
	return nil
}

// circuit has layers of two-qubit gates. Each is one of the grid's four tilings
// by dominoes, drawn at random from those that differ from the last.
func circuit(b *builder, extents []int, p params) error {
	rows, cols := extents[0], extents[1]
	wires := make([]int, rows*cols)
	for q := range wires {
		wires[q] = b.add(1)
	}
	rng, tiling := rand.New(rand.NewPCG(uint64(p["seed"]), 0)), 0
	for range p["depth"] {
		tiling = (tiling + 1 + rng.IntN(3)) % 4
		for q := range wires {
			switch row, col := q/cols, q%cols; {
			case (row+col)%2 != tiling%2:
			case tiling < 2 && col+1 < cols:
				b.gate(2, &wires[q], &wires[q+1])
			case tiling >= 2 && row+1 < rows:
				b.gate(2, &wires[q], &wires[q+cols])
			}
		}
	}
	for q := range wires {
		b.gate(2, &wires[q])
	}
	return nil
}
