package mps

import (
	"errors"
	"math"
	"testing"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
)

// Each bond is cut by itself, which can leave a sector with more states than the next bond can feed, or leave no state at all.
func TestTruncationKeepsIsometries(t *testing.T) {
	electron, _ := ElectronSite("N", "Sz")
	sites, _ := Chain(6, electron)
	cell, _ := electron.Product(sites, "up", "down")
	kept := 0
	for seed := range uint64(6) {
		random, _ := cell.Randomized(16, seed)
		m, err := Repeat(random)
		if err != nil {
			t.Fatal(err)
		}
		for size := 1; size < 6; size += 2 {
			cut, _, err := m.truncated(linalg.Truncation{MaxRank: size, Floor: schmidtFloor}, 0)
			if errors.Is(err, errNothingLeft) {
				continue
			} else if err != nil {
				t.Fatal(err)
			}
			kept++
			for j := range sites {
				for core, bond := range map[*network.Tensor]network.Index{cut.left[j]: cut.after[j], cut.right[j]: cut.before[j]} {
					if norm, err := magnitude(core); err != nil || bond.Dim() < 1 || math.Abs(norm*norm-float64(bond.Dim())) > 1e-10 {
						t.Errorf("seed %d, size %d: a core has the norm %v on %v: %v", seed, size, norm, bond, err)
					}
				}
			}
		}
	}
	if kept < 9 {
		t.Errorf("only %d cuts left a state", kept)
	}
}
