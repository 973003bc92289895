package hostmem

import (
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"
)

func tree(files map[string]string) fstest.MapFS {
	root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 9000 kB\nMemAvailable:    1000 kB\n")}}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return root
}

func TestPhysicalRoom(t *testing.T) {
	const v2 = "30 20 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw"
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"no cgroups":    {nil, 1024000},
		"nothing known": {map[string]string{"proc/meminfo": ""}, maxHeap},
		"v2 without a limit": {map[string]string{
			"proc/self/cgroup": "0::/a", "proc/self/mountinfo": v2,
			"cg/a/memory.max": "max", "cg/a/memory.current": "500",
		}, 1024000},
		"v2 with page cache": {map[string]string{
			"proc/self/cgroup": "0::/", "proc/self/mountinfo": v2,
			"cg/memory.max": "1000", "cg/memory.current": "900",
			"cg/memory.stat": "file 700\nshmem 400\ninactive_file 200\nactive_file 100\nslab_reclaimable 10",
		}, 410},
		"v2 throttled below its limit": {map[string]string{
			"proc/self/cgroup": "0::/a", "proc/self/mountinfo": v2,
			"cg/a/memory.max": "1000", "cg/a/memory.high": "700", "cg/a/memory.current": "100",
		}, 600},
		"v2 with only a throttled ancestor": {map[string]string{
			"proc/self/cgroup": "0::/a/b", "proc/self/mountinfo": v2,
			"cg/a/b/memory.max": "max", "cg/a/b/memory.high": "max",
			"cg/a/memory.max": "max", "cg/a/memory.high": "700", "cg/a/memory.current": "400",
		}, 300},
		"v2 with a fuller ancestor": {map[string]string{
			"proc/self/cgroup": "0::/a/b", "proc/self/mountinfo": v2,
			"cg/a/b/memory.max": "1000", "cg/a/b/memory.current": "100",
			"cg/a/memory.max": "5000", "cg/a/memory.current": "4800",
			"cg/other/memory.max": "1",
		}, 200},
		"v1 beside v2": {map[string]string{
			"proc/self/cgroup":              "5:cpu:/x\n4:hugetlb,memory:/a\n0::/",
			"proc/self/mountinfo":           v2 + "\n31 20 0:27 / /cpu rw - cgroup cgroup rw,cpu\n32 20 0:28 / /my\\040cg rw - cgroup cgroup rw,hugetlb,memory",
			"cpu/a/memory.limit_in_bytes":   "1",
			"my cg/memory.limit_in_bytes":   "9223372036854771712",
			"my cg/a/memory.limit_in_bytes": "1000",
			"my cg/a/memory.usage_in_bytes": "900",
			"my cg/a/memory.stat":           "inactive_file 1\ntotal_inactive_file 200\ntotal_active_file 100",
		}, 400},
		"v1 subtree with a hidden ancestor": {map[string]string{
			"proc/self/cgroup":             "4:memory:/docker/c1/job",
			"proc/self/mountinfo":          "32 20 0:28 /docker/c1 /cg ro - cgroup cgroup rw,memory",
			"cg/job/memory.limit_in_bytes": "9223372036854771712",
			"cg/job/memory.usage_in_bytes": "100",
			"cg/job/memory.stat":           "hierarchical_memory_limit 800",
		}, 700},
		"group outside the mount": {map[string]string{
			"proc/self/cgroup":         "4:memory:/docker/c12",
			"proc/self/mountinfo":      "32 20 0:28 /docker/c1 /cg ro - cgroup cgroup rw,memory",
			"cg/memory.limit_in_bytes": "600",
		}, 600},
	} {
		root := tree(c.files)
		if got := physicalRoom(root, findCgroups(root)); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestDataLimit(t *testing.T) {
	var old unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_DATA, &old); err != nil {
		t.Fatal(err)
	}
	const room = 512 << 20
	kib, _ := field(readText(rootFS, "proc/self/status"), "VmData:")
	if err := unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: min(uint64(kib<<10+room), old.Cur), Max: old.Max}); err != nil {
		t.Fatal(err)
	}
	got := int64(available().address)
	if err := unix.Setrlimit(unix.RLIMIT_DATA, &old); err != nil || got > room {
		t.Errorf("%d bytes are available under a limit that leaves %d: %v", got, room, err)
	}
}
