package hostmem

import (
	"io/fs"
	"path"
	"strconv"

	"github.com/tfx/tfx/internal/base/cgroups"
)

// A controller names the memory accounts of one version of cgroups.
type controller struct {
	limits      []string // files
	usage       string
	reclaimable []string // keys of memory.stat that count towards usage
}

var (
	cgroupV1 = &controller{[]string{"memory.limit_in_bytes"}, "memory.usage_in_bytes",
		[]string{"total_active_file", "total_inactive_file"}}
	// Over memory.high a process is not killed, but throttled until it all but stops.
	cgroupV2 = &controller{[]string{"memory.max", "memory.high"}, "memory.current",
		[]string{"active_file", "inactive_file", "slab_reclaimable"}}
)

// A cgroup is a directory whose limit binds the process.
type cgroup struct {
	dir string
	*controller
}

// room returns the group's limit less the usage that the kernel cannot reclaim.
func (g cgroup) room(root fs.FS) int64 {
	limit := int64(maxHeap)
	for _, name := range g.limits {
		// Otherwise it is "max", or there is no such file.
		if n, err := strconv.ParseInt(readText(root, path.Join(g.dir, name)), 10, 64); err == nil {
			limit = min(limit, n)
		}
	}
	stat := readText(root, path.Join(g.dir, "memory.stat"))
	// Version 1 also reports the limits of ancestors that a container cannot see.
	if inherited, ok := field(stat, "hierarchical_memory_limit"); ok {
		limit = min(limit, inherited)
	}
	if limit >= maxHeap {
		return maxHeap
	}
	used, _ := strconv.ParseInt(readText(root, path.Join(g.dir, g.usage)), 10, 64)
	for _, key := range g.reclaimable {
		n, _ := field(stat, key)
		used -= n
	}
	return limit - max(used, 0)
}

// findCgroups returns the process's memory cgroups and their visible ancestors.
func findCgroups(root fs.FS) (groups []cgroup) {
	for _, g := range cgroups.Find(root, "memory") {
		groups = append(groups, cgroup{g.Dir, map[int]*controller{1: cgroupV1, 2: cgroupV2}[g.Version]})
	}
	return groups
}
