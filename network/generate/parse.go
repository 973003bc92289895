package generate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tfx/tfx/internal/ints"
	"github.com/tfx/tfx/network"
)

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
	s, unset := settings{}, map[string]bool{}
	for _, word := range defaults[1:] {
		key, value, _ := strings.Cut(word, "=")
		s[key], _ = strconv.Atoi(value)
		unset[key] = true
	}
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(strings.TrimSpace(word), "=")
		if !unset[key] {
			return nil, nil, fmt.Errorf("the setting %q is unknown or repeated: want %s", key, form)
		}
		if s[key], err = strconv.Atoi(value); err != nil || s[key] < 1 && key != "seed" {
			return nil, nil, fmt.Errorf("%s must be a positive whole number, not %q", key, value)
		}
		unset[key] = false
	}
	return extents, s, nil
}
