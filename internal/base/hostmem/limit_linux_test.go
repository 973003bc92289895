//go:build !race

package hostmem

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"testing"
	"unsafe"
)

// resident returns a field of the process's status, in bytes.
func resident(key string) int64 {
	kib, _ := field(readText(os.DirFS("/"), "proc/self/status"), key)
	return kib << 10
}

// liveCgroup is a cgroup whose usage is the resident size of this process.
type liveCgroup struct{ limit int64 }

func (c liveCgroup) Open(name string) (fs.File, error) {
	return tree(map[string]string{
		"proc/meminfo": "", "proc/self/cgroup": "0::/", "proc/self/mountinfo": "30 20 0:26 / /cg rw - cgroup2 cgroup2 rw",
		"cg/memory.max": fmt.Sprint(c.limit), "cg/memory.current": fmt.Sprint(resident("VmRSS:")),
	}).Open(name)
}

// The peak is that of a whole process, so the test runs in another.
func TestSmallBlocksKeepWithinACgroup(t *testing.T) {
	const child, limit = "TFX_TEST_CGROUP", 128 << 20
	if os.Getenv(child) == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), child+"=1", "GOGC=off")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	rootFS = liveCgroup{limit}
	var kept []unsafe.Pointer
	var live int
	for i := 0; live < limit; i++ {
		n := []int{8 << 10, 100 << 10, 1 << 20}[i%3]
		if err := Check(float64(n)); errors.Is(err, ErrNoMemory) {
			break
		}
		p := Uninit(n)
		if clear(unsafe.Slice((*byte)(p), n)); i%2 == 0 {
			kept, live = append(kept, p), live+n
		}
	}
	if peak := resident("VmHWM:"); peak > limit || live < limit/2 {
		t.Errorf("%d MiB were resident, for %d MiB in %d blocks", peak>>20, live>>20, len(kept))
	}
}
