package cores

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"testing/fstest"
)

func span(from, to int) (cpus []int) {
	for cpu := from; cpu < to; cpu++ {
		cpus = append(cpus, cpu)
	}
	return cpus
}

func TestSharing(t *testing.T) {
	// 64 cores, of which core i has the hardware threads i and i+64.
	node := map[int]string{}
	for cpu := range 128 {
		node[cpu] = fmt.Sprint(cpu % 64)
	}
	free := func(int) []int { return span(0, 128) }
	oneCore := func(rank int) []int { return []int{rank, rank + 64} }
	shared := func(cpus float64) func(int) []Quota {
		return func(int) []Quota { return []Quota{{"job", cpus}} }
	}
	for name, c := range map[string]struct {
		ranks    int
		cpus     func(rank int) []int
		quotas   func(rank int) []Quota
		allotted int
		want     [3]int // the threads of rank 0, and the cores used and usable
	}{
		"unbound":              {8, free, nil, 0, [3]int{16, 64, 64}},
		"thirds":               {3, func(int) []int { return span(0, 6) }, nil, 0, [3]int{2, 6, 64}},
		"more ranks than CPUs": {200, free, nil, 0, [3]int{1, 64, 64}},
		"a core each":          {8, oneCore, nil, 0, [3]int{2, 8, 64}},
		"no second threads":    {8, func(r int) []int { return span(8*r, 8*r+8) }, nil, 0, [3]int{8, 64, 64}},
		"overlapping":          {2, func(r int) []int { return span(0, 8>>r) }, nil, 0, [3]int{6, 8, 64}},
		"part of a node":       {8, oneCore, nil, 16, [3]int{2, 8, 8}},
		"a shared quota":       {4, free, shared(8), 0, [3]int{2, 4, 4}},
		"a small quota":        {4, free, shared(0.5), 0, [3]int{1, 1, 1}},
		"bound under a quota":  {4, oneCore, shared(32), 0, [3]int{2, 4, 16}},
		"a quota each":         {4, free, func(r int) []Quota { return []Quota{{fmt.Sprint(r), 8}} }, 0, [3]int{8, 16, 16}},
		"nested quotas":        {4, free, func(r int) []Quota { return []Quota{{fmt.Sprint(r), 8}, {"job", 12}} }, 0, [3]int{3, 6, 6}},
	} {
		all := make([]Claim, c.ranks)
		for rank := range all {
			if all[rank].CPUs = c.cpus(rank); c.quotas != nil {
				all[rank].Quotas = c.quotas(rank)
			}
		}
		used, usable := Machine{node, c.allotted}.Use(all)
		if got := [3]int{Share(all[0], all), used, usable}; got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestQuotas(t *testing.T) {
	root := fstest.MapFS{}
	for name, text := range map[string]string{
		"proc/self/cgroup":           "3:cpuset:/other\n2:cpu,cpuacct:/old\n0::/job/step/task\n",
		"proc/self/mountinfo":        "30 20 0:26 / /v2 rw - cgroup2 cgroup2 rw\n31 20 0:27 / /v1 rw - cgroup cgroup rw,cpu,cpuacct\n",
		"v2/job/step/task/cpu.max":   "max 100000\n",
		"v2/job/cpu.max":             "250000 100000\n",
		"v1/old/cpu.cfs_quota_us":    "200000\n",
		"v1/old/cpu.cfs_period_us":   "50000\n",
		"v1/cpu.cfs_quota_us":        "-1\n",
		"v1/cpu.cfs_period_us":       "100000\n",
		"v1/other/cpu.cfs_quota_us":  "1000\n",
		"v1/other/cpu.cfs_period_us": "100000\n",
	} {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if got, want := quotas(root), []Quota{{"v2/job", 2.5}, {"v1/old", 4}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestReadLeavesTheBinding(t *testing.T) {
	own, machine := Read()
	if again, _ := Read(); !reflect.DeepEqual(own, again) || len(own.CPUs) != runtime.NumCPU() || len(machine.Cores) < len(own.CPUs) {
		t.Errorf("got %v and then %v, of %v", own, again, machine)
	}
}
