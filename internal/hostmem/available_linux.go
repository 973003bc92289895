package hostmem

import (
	"io/fs"
	"os"
	"runtime/metrics"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// arenaSlack allows for the runtime reserving address space in aligned 64 MiB steps.
const arenaSlack = 128 << 20

var (
	rootFS     = os.DirFS("/")
	ownCgroups = sync.OnceValue(func() []cgroup { return findCgroups(rootFS) })

	// addressLimits are ulimit -v and -d, with the field of the process's status that each bounds.
	addressLimits = map[int]string{unix.RLIMIT_AS: "VmSize:", unix.RLIMIT_DATA: "VmData:"}
)

// available returns how many more bytes the process can get. The idle heap may be
// in pieces, so it is not trusted for a block larger than any there has been.
func available(largest int64) int64 {
	room := physicalRoom(rootFS, ownCgroups())
	for resource, used := range addressLimits {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil && limit.Cur < maxHeap {
			room = min(room, addressRoom(rootFS, used, int64(limit.Cur), min(idleHeap(), largest)))
		}
	}
	return room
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

// addressRoom returns the room under a limit on address space. The runtime
// never unmaps its heap, so a block fits in the idle part or in new space.
func addressRoom(root fs.FS, used string, limit, idle int64) int64 {
	kib, _ := field(readText(root, "proc/self/status"), used)
	return max(limit-kib<<10-arenaSlack, idle)
}

func idleHeap() int64 {
	s := []metrics.Sample{
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(s)
	return int64(s[0].Value.Uint64() + s[1].Value.Uint64())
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
