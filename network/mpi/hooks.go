//go:build (linux || darwin) && (amd64 || arm64) && !android && !nompi

package mpi

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"
)

// runExitHooks calls what the library that holds an address has registered with C's atexit,
// which a Go program never does. MPICH 4.2 and later take leave of the launcher there, and
// without that the launcher takes the first rank that ends for a crash: it kills the others,
// and counts them as successes.
//
// This is the part of dlclose that is safe: the library, and those that it needs, stay loaded.
func runExitHooks(address uintptr) {
	var dladdr func(address uintptr, info *[4]uintptr) int32
	var finalize func(module uintptr)
	var info [4]uintptr // a Dl_info
	if register(purego.RTLD_DEFAULT, map[string]any{"dladdr": &dladdr, "__cxa_finalize": &finalize}) != nil || dladdr(address, &info) == 0 {
		return
	}
	modules := []uintptr{info[1]} // macOS files hooks under the library's first address
	if runtime.GOOS == "linux" {
		modules = selfPointers(info[1])
	}
	for _, module := range modules {
		finalize(module)
	}
}

// selfPointers returns the words that hold their own address, in the data of the library
// that is mapped at base. ELF files hooks under such a word, __dso_handle, which has no
// public symbol. Any other, such as the head of an empty list, has no hooks under it.
func selfPointers(base uintptr) (found []uintptr) {
	maps, _ := os.ReadFile("/proc/self/maps")
	var library string
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		var access, offset, device, inode string
		if _, err := fmt.Sscanf(line, "%x-%x %s %s %s %s", &start, &end, &access, &offset, &device, &inode); err != nil {
			continue
		}
		file := device + " " + inode
		if start == base {
			library = file
		}
		// The word may lie in the part that is made read-only after linking.
		if file != library || start == base || !strings.HasPrefix(access, "r") || strings.Contains(access, "x") {
			continue
		}
		const size = unsafe.Sizeof(start)
		for i, word := range unsafe.Slice(*(**uintptr)(unsafe.Pointer(&start)), (end-start)/size) {
			if word == start+uintptr(i)*size {
				found = append(found, word)
			}
		}
	}
	return found
}
