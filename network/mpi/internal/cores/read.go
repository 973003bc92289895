package cores

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/tfx/tfx/internal/base/cgroups"
)

// Read returns the claim of this process, and its machine.
func Read() (Claim, Machine) {
	root := os.DirFS("/")
	bound, allowed := affinity()
	if len(bound) == 0 || len(allowed) == 0 {
		bound = make([]int, runtime.NumCPU())
		for i := range bound {
			bound[i] = i
		}
		allowed = bound
	}
	m := Machine{Cores: map[int]string{}}
	for _, cpu := range allowed {
		if m.Cores[cpu] = readText(root, fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu)); m.Cores[cpu] == "" {
			m.Cores[cpu] = strconv.Itoa(cpu)
		}
	}
	// Slurm may share out a node by binding alone, with no cgroup to show it.
	m.Allotted, _ = strconv.Atoi(os.Getenv("SLURM_CPUS_ON_NODE"))
	return Claim{bound, quotas(root)}, m
}

func quotas(root fs.FS) (found []Quota) {
	for _, g := range cgroups.Find(root, "cpu") {
		text := readText(root, path.Join(g.Dir, "cpu.max"))
		if g.Version == 1 {
			text = readText(root, path.Join(g.Dir, "cpu.cfs_quota_us")) + " " + readText(root, path.Join(g.Dir, "cpu.cfs_period_us"))
		}
		var allowance, period int64
		if _, err := fmt.Sscan(text, &allowance, &period); err != nil || allowance <= 0 || period <= 0 {
			continue // "max", -1, or no such file
		}
		// A hierarchy may be mounted twice.
		if q := (Quota{identity(root, g.Dir), float64(allowance) / float64(period)}); !slices.Contains(found, q) {
			found = append(found, q)
		}
	}
	return found
}

// readText reads a file that is missing as empty.
func readText(root fs.FS, name string) string {
	b, _ := fs.ReadFile(root, name)
	return strings.TrimSpace(string(b))
}
