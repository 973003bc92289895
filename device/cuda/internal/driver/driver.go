// Package driver calls NVIDIA's libraries: the CUDA driver, cuBLAS and NVRTC. It
// loads them at run time, and needs no cgo.
package driver

import (
	"errors"
	"unsafe"
)

// ErrUnavailable is wrapped by the errors for a missing library or GPU.
var ErrUnavailable = errors.New("CUDA is not available")

// Address is a place in a device's memory.
type Address uint64

// Device describes a GPU and its driver.
type Device struct {
	Ordinal      int
	Name         string
	Memory       int // bytes
	Major, Minor int // the compute capability
	Processors   int
	// Unified says that the host reserves the addresses that the device uses.
	Unified bool
	// Integrated says that its memory is the host's.
	Integrated bool
	// Version is the newest CUDA that the driver runs, as in 12090 for 12.9.
	Version int
}

// Function is a kernel that Driver.Load returned.
type Function int

// Driver is a context of the CUDA driver, with one stream. One goroutine uses it at
// a time, which stays on its thread from Enter to Leave and makes all other calls
// between those two.
type Driver interface {
	// Enter makes the context current, and Leave restores the one before.
	Enter() error
	Leave() error

	// Start creates the stream.
	Start() (device Device, stream uintptr, err error)
	// Stop destroys the stream and unloads the kernels.
	Stop() error
	// Release lets go of the context. It alone is called after Leave.
	Release() error

	// Available returns the bytes of free memory.
	Available() (int, error)
	// Alloc fails with an error that matches hostmem.ErrNoMemory if there is no room.
	Alloc(bytes int) (Address, error)
	Free(Address) error

	// Upload and Download queue a copy. The host's memory must stay put until Synchronize.
	Upload(dst Address, src []byte) error
	Download(dst []byte, src Address) error
	Synchronize() error

	// Load returns the named kernel of a cubin or of PTX.
	Load(image []byte, name string) (Function, error)
	// Launch queues a kernel whose one parameter is a struct, of which it keeps nothing.
	Launch(f Function, blocks, threads int, parameter []uint64) error
}

// cString returns the text that ends at the first zero byte.
func cString(p *byte) string {
	n := 0
	for p != nil && *(*byte)(unsafe.Add(unsafe.Pointer(p), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(p, n))
}

func terminated(text string) *byte { return &append([]byte(text), 0)[0] }
