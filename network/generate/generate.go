// Package generate makes closed networks to plan and to time: lattices, random graphs, overlaps of
// states and random circuits. They have shapes in float64 and no data, and each label is on two
// tensors. Every argument but a seed must be positive, and a network can have 2^22 axes in all.
package generate

import (
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// Bonds yields the pairs of nearest neighbors on a hypercubic lattice with open boundaries, whose
// sites are numbered from 0 with the first axis fastest. There are none unless every extent is positive.
func Bonds(extents ...int) iter.Seq2[int, int] { return bonds(extents, 0) }

// PeriodicBonds is like [Bonds], and also joins the last site along each axis to the first. So
// an extent of 2 gives two bonds between the same sites, and one of 1 a bond from a site to itself.
func PeriodicBonds(extents ...int) iter.Seq2[int, int] { return bonds(extents, len(extents)) }

// CylinderBonds is like [PeriodicBonds] along the first axis, and like [Bonds] along the second.
func CylinderBonds(around, length int) iter.Seq2[int, int] { return bonds([]int{around, length}, 1) }

// bonds joins the ends of so many of the first axes.
func bonds(extents []int, periodic int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for site, sites := 0, volume(extents); float64(site) < sites; site++ {
			rest, stride := site, 1
			for axis, n := range extents {
				if x := rest % n; x > 0 && !yield(site-stride, site) || axis < periodic && x == n-1 && !yield(site, site-x*stride) {
					return
				}
				rest, stride = rest/n, stride*n
			}
		}
	}
}

// volume returns the number of sites, which an int may not hold.
func volume(extents []int) float64 {
	sites := 1.0
	for _, n := range extents {
		sites *= float64(max(n, 0))
	}
	return sites
}

// builder has the labels and the shape of each tensor.
type builder struct {
	terms  [][]int
	specs  []tensor.Spec
	labels int
}

// build checks the arguments of a generator, with the most axes that it makes for each site, and calls fill.
func build(extents, settings []int, axesPerSite float64, fill func(*builder)) (c network.Contraction, err error) {
	const maxAxes, bytesPerAxis = 1 << 22, 256
	axes := axesPerSite * volume(extents)
	if least := slices.Min(slices.Concat(extents, settings)); least < 1 {
		return c, fmt.Errorf("a generator's extents and sizes must be positive, and one is %d", least)
	} else if axes > maxAxes {
		return c, fmt.Errorf("the network is over the limit of %d axes in all", maxAxes)
	} else if err := hostmem.Check(bytesPerAxis * axes); err != nil {
		return c, err
	}
	var b builder
	fill(&b)
	expr, err := einsum.FromLabels(b.terms, nil)
	return network.Contraction{Expr: expr, Specs: b.specs}, err
}

// add makes n tensors and returns the first.
func (b *builder) add(n int) int {
	for range n {
		b.terms, b.specs = append(b.terms, nil), append(b.specs, tensor.Spec{DType: tensor.Float64})
	}
	return len(b.terms) - n
}

// join puts a new label on two tensors.
func (b *builder) join(size, x, y int) {
	for _, t := range [...]int{x, y} {
		b.terms[t], b.specs[t].Shape = append(b.terms[t], b.labels), append(b.specs[t].Shape, size)
	}
	b.labels++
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

// lattice adds a tensor for each site, and returns the first.
func (b *builder) lattice(bond int, extents []int) int {
	first := b.add(int(volume(extents)))
	for x, y := range Bonds(extents...) {
		b.join(bond, first+x, first+y)
	}
	return first
}

// Lattice returns a tensor for each site of a hypercubic lattice, with a label of size bond on each of its [Bonds].
func Lattice(extents []int, bond int) (network.Contraction, error) {
	return build(extents, []int{bond}, 2*float64(len(extents)), func(b *builder) { b.lattice(bond, extents) })
}

// Overlap returns two copies of a [Lattice], joined at each site by a label of size phys. It is the
// overlap of two matrix product states if there is one extent, and of two PEPS if there are more.
func Overlap(extents []int, bond, phys int) (network.Contraction, error) {
	return build(extents, []int{bond, phys}, 2+4*float64(len(extents)), func(b *builder) {
		bra, ket := b.lattice(bond, extents), b.lattice(bond, extents)
		for site := range ket - bra {
			b.join(phys, bra+site, ket+site)
		}
	})
}

// Regular returns a random graph of n tensors with degree labels each, and no loops or double edges.
func Regular(n, degree, bond int, seed uint64) (network.Contraction, error) {
	if degree >= n || n*degree%2 != 0 {
		return network.Contraction{}, errors.New("the degree must be less than N, and one of them even")
	}
	return build([]int{n}, []int{degree, bond}, float64(degree), func(b *builder) {
		// A circulant graph is shuffled by swapping the ends of edges, which works at any degree.
		const swapsPerEdge = 20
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
		rng := rand.New(rand.NewPCG(seed, 0))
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
			b.join(bond, e[0], e[1])
		}
	})
}

// MERA returns the overlap of two binary MERAs on a ring of n sites, which is a power of two from 4.
func MERA(n, bond, phys int) (network.Contraction, error) {
	if n < 4 || bits.OnesCount(uint(n)) != 1 {
		return network.Contraction{}, errors.New("N must be a power of two, from 4") //nolint:staticcheck // N is a name
	}
	return build([]int{n}, []int{bond, phys}, 16, func(b *builder) {
		var layers [2][]int
		for side := range layers {
			top := b.add(1)
			wires := []int{top, top}
			for len(wires) < n {
				var finer []int
				for i := range wires {
					isometry := b.gate(bond, &wires[i])
					finer = append(finer, isometry, isometry)
				}
				size := bond
				if wires = finer; len(wires) == n {
					size = phys
				}
				for i := 1; i < len(wires); i += 2 {
					b.gate(size, &wires[i], &wires[(i+1)%len(wires)])
				}
			}
			layers[side] = wires
		}
		for site := range n {
			b.join(phys, layers[0][site], layers[1][site])
		}
	})
}

// Circuit returns an amplitude of depth layers of two-qubit gates on a grid of qubits. Each layer is
// one of the grid's four tilings by dominoes, drawn at random from those that differ from the last.
func Circuit(rows, cols, depth int, seed uint64) (network.Contraction, error) {
	return build([]int{rows, cols}, []int{depth}, 2+2*float64(depth), func(b *builder) {
		wires := make([]int, rows*cols)
		for q := range wires {
			wires[q] = b.add(1)
		}
		rng, tiling := rand.New(rand.NewPCG(seed, 0)), 0
		for range depth {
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
	})
}

type settings = map[string]int

func overlap(e []int, s settings) (network.Contraction, error) {
	return Overlap(e, s["bond"], s["phys"])
}

// generators has the forms that Parse reads. Each has a letter for each extent, and the default settings.
var generators = []struct {
	name, form, about string
	make              func(extents []int, s settings) (network.Contraction, error)
}{
	{"lattice", "AxBx...,bond=2", "a hypercubic lattice with open boundaries",
		func(e []int, s settings) (network.Contraction, error) { return Lattice(e, s["bond"]) }},
	{"regular", "N,bond=2,degree=3,seed=0", "a random regular graph", func(e []int, s settings) (network.Contraction, error) {
		return Regular(e[0], s["degree"], s["bond"], uint64(s["seed"]))
	}},
	{"mps", "N,bond=32,phys=2", "the overlap of two matrix product states", overlap},
	{"peps", "AxB,bond=3,phys=2", "the overlap of two PEPS", overlap},
	{"mera", "N,bond=4,phys=2", "the overlap of two binary MERAs on a ring of N sites",
		func(e []int, s settings) (network.Contraction, error) { return MERA(e[0], s["bond"], s["phys"]) }},
	{"circuit", "AxB,depth=12,seed=0", "an amplitude of a random circuit on a grid of qubits", func(e []int, s settings) (network.Contraction, error) {
		return Circuit(e[0], e[1], s["depth"], uint64(s["seed"]))
	}},
}

// Names returns the names of the generators that [Parse] knows.
func Names() (names []string) {
	for _, g := range generators {
		names = append(names, g.name)
	}
	return names
}

// Usage describes each of those on a line, with its default settings.
func Usage() (lines string) {
	for _, g := range generators {
		lines += fmt.Sprintf("  %-36s %s\n", g.name+":"+g.form, g.about)
	}
	return lines
}

// Parse makes the network that text describes, as "lattice:8x8" and "mps:50,bond=64" do, and gives it that name.
func Parse(text string) (c network.Contraction, err error) {
	name, args, _ := strings.Cut(text, ":")
	i := slices.Index(Names(), name)
	if i < 0 {
		return c, fmt.Errorf("%s is not one of the generators:\n%s", text, strings.TrimSuffix(Usage(), "\n"))
	}
	extents, s, err := parseArgs(args, name+":"+generators[i].form)
	if err == nil {
		c, err = generators[i].make(extents, s)
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w", text, err)
	}
	c.Name = text
	return c, nil
}

func parseArgs(args, form string) (extents []int, s settings, err error) {
	words, defaults := strings.Split(args, ","), strings.Split(form, ",")
	extents, err = ints.ParseShape(words[0])
	rank := strings.Count(form[strings.Index(form, ":"):len(defaults[0])], "x") + 1
	if err != nil || len(extents) == 0 || slices.Contains(extents, 0) || len(extents) != rank && !strings.Contains(form, "...") {
		return nil, nil, fmt.Errorf("want %s, in which the settings are optional", form)
	}
	s, given := settings{}, map[string]bool{}
	for i, word := range slices.Concat(defaults[1:], words[1:]) {
		key, value, _ := strings.Cut(strings.TrimSpace(word), "=")
		isDefault := i < len(defaults)-1
		if _, known := s[key]; !isDefault && (!known || given[key]) {
			return nil, nil, fmt.Errorf("the setting %q is unknown or repeated: want %s", key, form)
		} else if s[key], err = strconv.Atoi(value); err != nil || s[key] < 1 && key != "seed" {
			return nil, nil, fmt.Errorf("%s must be a positive whole number, not %q", key, value)
		}
		given[key] = !isDefault
	}
	return extents, s, nil
}
