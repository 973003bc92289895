package hostmem

import (
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

var (
	rootFS     = os.DirFS("/")
	ownCgroups = sync.OnceValue(func() []cgroup { return findCgroups(rootFS) })

	// addressLimits are ulimit -v and -d, with the field of the process's status that each bounds.
	addressLimits = map[int]string{unix.RLIMIT_AS: "VmSize:", unix.RLIMIT_DATA: "VmData:"}
)

func available() reading {
	r := reading{physical: float64(physicalRoom(rootFS, ownCgroups())), address: maxHeap}
	for resource, used := range addressLimits {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil && limit.Cur < maxHeap {
			kib, _ := field(readText(rootFS, "proc/self/status"), used)
			r.address = min(r.address, float64(int64(limit.Cur)-kib<<10))
		}
	}
	return r
}

// physicalRoom returns the least room that the machine and the cgroups leave.
func physicalRoom(root fs.FS, groups []cgroup) int64 {
	room := int64(maxHeap)
	if kib, ok := field(readText(root, "proc/meminfo"), "MemAvailable:"); ok {
		room = kib << 10
	}
	for _, g := range groups {
		room = min(room, g.room(root))
	}
	return room
}

// readText returns a file's contents. One that cannot be read sets no limit,
// so it reads as empty.
func readText(root fs.FS, name string) string {
	b, _ := fs.ReadFile(root, name)
	return strings.TrimSpace(string(b))
}

// field returns the number that follows key at the start of a line.
func field(text, key string) (int64, bool) {
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, key) {
			continue
		}
		if words := strings.Fields(line); len(words) > 1 && words[0] == key {
			n, err := strconv.ParseInt(words[1], 10, 64)
			return n, err == nil
		}
	}
	return 0, false
}
