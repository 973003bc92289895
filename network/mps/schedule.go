package mps

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/tfx/tfx/tensor"
)

const (
	firstBond     = 16
	noisySweeps   = 2
	noiseWeight   = 1e-4
	defaultSweeps = 100
)

// A sweepPlan is what one sweep of DMRG does.
type sweepPlan struct {
	bonds   [2]int // on the way there, and back
	sites   int
	vectors int
	noise   float64
}

// A schedule decides what each sweep does, and when the run has converged.
type schedule struct {
	// bonds has the limit of each sweep, the last of which holds from then on.
	bonds []int
	// fixed says that the run ends with those, converged or not.
	fixed     bool
	maxSweeps int
	tolerance float64 // or 0
	precision float64
	size      float64 // of the Hamiltonian
	sites     int

	// noisy is how many of the next sweeps have noise.
	noisy int
	// settled is the energy at which the run last settled, or +Inf.
	settled float64
}

func newSchedule(opts DMRGOptions, start *MPS, size float64, done int) schedule {
	s := schedule{
		bonds: opts.BondDims, fixed: len(opts.BondDims) > 1 && opts.Tolerance == 0, tolerance: opts.Tolerance,
		precision: 1e-11, size: size, sites: len(start.sites), noisy: max(noisySweeps-done, 0), settled: math.Inf(1),
	}
	if start.dtype().Real() == tensor.Float32 {
		s.precision = 1e-6
	}
	if top := s.bonds[0]; len(s.bonds) == 1 {
		s.bonds = make([]int, done)
		for bond := max(firstBond, slices.Max(start.bondDims())); bond < top && bond < math.MaxInt/2; bond *= 2 {
			s.bonds = append(s.bonds, bond)
		}
		s.bonds = append(s.bonds, top)
	}
	if s.maxSweeps = cmp.Or(opts.MaxSweeps, max(defaultSweeps, 2*len(s.bonds))); s.fixed {
		s.maxSweeps = min(s.maxSweeps, len(s.bonds))
	}
	return s
}

func (s *schedule) isOver(last Sweep) bool {
	return last.Number >= s.maxSweeps || last.Converged && !s.fixed
}

func (s *schedule) bond(sweep int) int { return s.bonds[min(sweep, len(s.bonds)-1)] }

func (s *schedule) next(last Sweep) sweepPlan {
	bond := s.bond(last.Number)
	p := sweepPlan{bonds: [2]int{bond, bond}, sites: 2, vectors: 4}
	if x := strings.Fields(os.Getenv("PLAN")); len(x) > 0 {
		var noise float64
		fmt.Sscanf(x[min(last.Number, len(x)-1)], "%d,%d,%d,%d,%g", &p.bonds[0], &p.bonds[1], &p.sites, &p.vectors, &noise)
		p.noise = noise
		return p
	}
	// The last sweep is clean.
	if s.noisy > 0 && last.Number+1 < s.maxSweeps {
		p.noise = noiseWeight
	}
	s.noisy = max(s.noisy-1, 0)
	return p
}

// restart forgets that the energy has settled.
func (s *schedule) restart() { s.noisy, s.settled = 1, math.Inf(1) }

// judge reports whether the run has converged with a sweep.
func (s *schedule) judge(p sweepPlan, sweep Sweep) bool {
	size := max(math.Abs(sweep.Energy), s.size)
	tolerance := cmp.Or(s.tolerance, max(s.precision, sweep.Discarded/10)*size)
	top := s.bonds[len(s.bonds)-1]
	isFree := p.bonds[1] == top || p.bonds[1] < top && slices.Max(sweep.State.bondDims()) < p.bonds[1]
	if p.noise > 0 || !isFree || math.Abs(sweep.Change) > tolerance {
		return false
	}
	if sweep.Energy > s.settled-10*tolerance {
		return true
	}
	s.settled = sweep.Energy
	if s.fixed {
		return false
	}
	s.noisy = 1
	return false
}
