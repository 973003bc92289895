// Package infer does exact inference in discrete graphical models, by contracting them. Package
// network/formats/uai reads models from files.
package infer

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/build"
)

// ErrImpossible matches the error for evidence that has probability 0, or a model that allows nothing.
var ErrImpossible = errors.New("impossible")

// Model gives each assignment of its variables a weight: the product of its factors.
type Model struct {
	Sizes   []int // the number of values of each variable
	Factors []Factor
}

// Factor is a function of some distinct variables. Its entries are finite and not negative.
type Factor struct {
	Scope []int
	Table []float64 // the last variable of the scope varies fastest
}

// Evidence has the value of each variable that has been observed. It may be nil.
type Evidence map[int]int

func (e Evidence) impossible() error {
	if len(e) == 0 {
		return fmt.Errorf("the model is %w: every assignment has the weight 0", ErrImpossible)
	}
	return fmt.Errorf("the evidence is %w: every assignment that agrees with it has the weight 0", ErrImpossible)
}

func (m Model) check(e Evidence) error {
	values := 0.0
	for v, size := range m.Sizes {
		if values += float64(size); size < 1 {
			return fmt.Errorf("variable %d has %d values", v, size)
		}
	}
	for i, f := range m.Factors {
		entries := 1.0
		for k, v := range f.Scope {
			if v < 0 || v >= len(m.Sizes) || slices.Contains(f.Scope[:k], v) {
				return fmt.Errorf("factor %d: variable %d is repeated, or not among the %d", i, v, len(m.Sizes))
			}
			entries *= float64(m.Sizes[v])
		}
		if float64(len(f.Table)) != entries {
			return fmt.Errorf("factor %d has %d entries, but its variables need %.9g", i, len(f.Table), entries)
		}
		if slices.ContainsFunc(f.Table, func(x float64) bool { return !(x >= 0) || math.IsInf(x, 1) }) {
			return fmt.Errorf("factor %d has an entry that is negative or not finite", i)
		}
	}
	for _, v := range slices.Sorted(maps.Keys(e)) {
		if v < 0 || v >= len(m.Sizes) || e[v] < 0 || e[v] >= m.Sizes[v] {
			return fmt.Errorf("the evidence gives variable %d the value %d, which the model does not have", v, e[v])
		}
	}
	return hostmem.Check(32 * values)
}

// Contraction returns the network whose value is the total weight of the assignments that agree
// with the evidence. Its labels are the variables.
func (m Model) Contraction(e Evidence) (network.Contraction, error) {
	return m.contraction(e, func(x float64) float64 { return x })
}

// contraction has f of each weight.
func (m Model) contraction(e Evidence, f func(float64) float64) (network.Contraction, error) {
	if err := m.check(e); err != nil {
		return network.Contraction{}, err
	}
	var n build.Network[float64]
	for _, size := range m.Sizes {
		n.Label(size)
	}
	used := make([]bool, len(m.Sizes))
	for _, factor := range m.Factors {
		table := make([]float64, len(factor.Table))
		for i, x := range factor.Table {
			table[i] = f(x)
		}
		n.Add(table, factor.Scope...)
		for _, v := range factor.Scope {
			used[v] = true
		}
	}
	for v, size := range m.Sizes {
		if value, observed := e[v]; observed {
			only := slices.Repeat([]float64{f(0)}, size)
			only[value] = f(1)
			n.Add(only, v)
		} else if !used[v] {
			n.Add(slices.Repeat([]float64{f(1)}, size), v)
		}
	}
	if n.Len() == 0 {
		n.Add([]float64{f(1)})
	}
	return n.Contraction()
}
