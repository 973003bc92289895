//go:build (amd64 || arm64) && !nocuda

package driver

import (
	"fmt"
	"syscall"
)

const (
	driverFile               = "nvcuda.dll"
	blas12File, blas13File   = "cublas64_12.dll", "cublas64_13.dll"
	nvrtc12File, nvrtc13File = "nvrtc64_120_0.dll", "nvrtc64_130_0.dll"
)

func openLibrary(file string) (uintptr, error) {
	handle, err := syscall.LoadLibrary(file)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", file, err)
	}
	return uintptr(handle), nil
}

func findSymbol(library uintptr, name string) (uintptr, error) {
	return syscall.GetProcAddress(syscall.Handle(library), name)
}

func invoke(address uintptr, args []uintptr) uintptr {
	result, _, _ := syscall.SyscallN(address, args...)
	return result
}

func keepingSignals(f func()) { f() }
