package main

import (
	"encoding/json"
	"fmt"

	"github.com/tfx/tfx/network/mps"
)

// job is the file that the program reads.
type job struct {
	Site     string
	N        int
	Conserve bool
	// A term is a coefficient, which may be [re, im], and then the name and the site of each operator.
	Terms   [][]json.RawMessage
	Start   []string
	Bond    int
	Task    string
	States  int
	Time    float64
	Beta    float64
	Step    float64
	Measure [][]json.RawMessage
}

func (j job) site() (mps.Site, error) {
	conserved := func(names ...string) []string {
		if j.Conserve {
			return names
		}
		return nil
	}
	switch j.Site {
	case "spin-1/2":
		return mps.SpinSite(0.5, conserved("Sz")...)
	case "spin-1":
		return mps.SpinSite(1, conserved("Sz")...)
	case "fermion":
		return mps.FermionSite(conserved("N")...)
	case "electron":
		return mps.ElectronSite(conserved("N", "Sz")...)
	}
	return mps.Site{}, fmt.Errorf("the site is %q, not spin-1/2, spin-1, fermion or electron", j.Site)
}

func (j job) hamiltonian(site mps.Site) (h mps.Sum, err error) {
	for k, term := range j.Terms {
		parts := make([]float64, 2)
		if len(term) == 0 || json.Unmarshal(term[0], &parts[0]) != nil && (json.Unmarshal(term[0], &parts) != nil || len(parts) != 2) {
			return h, fmt.Errorf("term %d does not start with a number, or with [re, im]", k)
		}
		factors, err := operators(site, term[1:])
		if err != nil {
			return h, fmt.Errorf("term %d: %w", k, err)
		}
		h.Add(complex(parts[0], parts[1]), factors...)
	}
	return h, nil
}

func operators(site mps.Site, list []json.RawMessage) (factors []mps.SiteOperator, err error) {
	for ; len(list) > 0; list = list[2:] {
		var name string
		var position *int
		if len(list) < 2 || json.Unmarshal(list[0], &name) != nil || json.Unmarshal(list[1], &position) != nil || position == nil {
			return nil, fmt.Errorf("%s is not the name of an operator, followed by a site", list[0])
		}
		factors = append(factors, site.Op(name, *position))
	}
	return factors, nil
}
