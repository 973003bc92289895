// Package cores shares a machine's processors among the ranks that run on it.
package cores

import (
	"math"
	"slices"
)

// Claim is what one process may use. A CPU is a hardware thread.
type Claim struct {
	CPUs   []int // to which it is bound, in order
	Quotas []Quota
}

// Quota is a limit on the processor time of all the processes in a cgroup.
type Quota struct {
	Group string  // the same for all of them
	CPUs  float64 // seconds of processor time in a second
}

// Share returns how many threads suit own, which is one of all: an equal part of each
// of its CPUs, and of each of its quotas.
func Share(own Claim, all []Claim) int {
	onCPU, inGroup := users(all)
	var share float64
	for _, cpu := range own.CPUs {
		share += 1 / float64(onCPU[cpu])
	}
	for _, q := range own.Quotas {
		share = min(share, math.Ceil(q.CPUs)/float64(inGroup[q.Group]))
	}
	const rounding = 1e-9
	return max(int(share+rounding), 1)
}

// users counts the claims on each CPU and on each quota.
func users(all []Claim) (onCPU map[int]int, inGroup map[string]int) {
	onCPU, inGroup = map[int]int{}, map[string]int{}
	for _, c := range all {
		for _, cpu := range c.CPUs {
			onCPU[cpu]++
		}
		for _, q := range c.Quotas {
			inGroup[q.Group]++
		}
	}
	return onCPU, inGroup
}

// Machine is what a launcher could have given to the ranks.
type Machine struct {
	// Cores names the core of each CPU that the job is allowed.
	Cores map[int]string
	// Allotted is how many CPUs a scheduler has given the job, or 0.
	Allotted int
}

// Use returns the number of cores to which any of all is bound, and the number that they
// could use. It counts a core once, as its second hardware thread adds little.
func (m Machine) Use(all []Claim) (used, usable int) {
	onCPU, inGroup := users(all)
	bound := map[string]bool{}
	for cpu, core := range m.Cores {
		bound[core] = bound[core] || onCPU[cpu] > 0
	}
	for _, isBound := range bound {
		if isBound {
			used++
		}
	}
	// The ranks may each have a quota, or share one, or both.
	var quotas float64
	for _, c := range all {
		least := math.Inf(1)
		for _, q := range c.Quotas {
			least = min(least, q.CPUs/float64(inGroup[q.Group]))
		}
		quotas += least
	}
	limits := []float64{float64(len(m.Cores)), quotas}
	if m.Allotted > 0 {
		limits = append(limits, float64(m.Allotted))
	}
	usable = max(int(math.Round(slices.Min(limits)*float64(len(bound))/float64(max(len(m.Cores), 1)))), 1)
	return min(used, usable), usable
}
