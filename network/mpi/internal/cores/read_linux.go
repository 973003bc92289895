package cores

import (
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// affinity returns the CPUs on which some thread of the process may run, and those to
// which it could be bound. Some MPIs bind only the thread that starts them.
func affinity() (bound, allowed []int) {
	var union, set unix.CPUSet
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		if id, err := strconv.Atoi(thread.Name()); err == nil && unix.SchedGetaffinity(id, &set) == nil {
			for i := range union {
				union[i] |= set[i]
			}
		}
	}
	return members(&union), members(widest())
}

// widest asks for all CPUs for a moment, and returns those that the kernel grants.
func widest() *unix.CPUSet {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var own, all, granted unix.CPUSet
	all.Fill()
	if unix.SchedGetaffinity(0, &own) != nil || unix.SchedSetaffinity(0, &all) != nil {
		return &own
	}
	_ = unix.SchedGetaffinity(0, &granted) // as both calls have just succeeded
	_ = unix.SchedSetaffinity(0, &own)
	return &granted
}

func members(set *unix.CPUSet) (cpus []int) {
	for cpu := range 8 * int(unsafe.Sizeof(*set)) {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// identity tells cgroups apart. Their paths do not, as each container has its own root.
func identity(root fs.FS, dir string) string {
	if info, err := fs.Stat(root, dir); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return fmt.Sprint(stat.Dev, ":", stat.Ino)
		}
	}
	return dir
}
