//go:build (amd64 || arm64) && !android && !nocuda

package driver

import (
	"github.com/ebitengine/purego"

	"github.com/tfx/tfx/internal/base/sigguard"
)

const (
	driverFile               = "libcuda.so.1"
	blas12File, blas13File   = "libcublas.so.12", "libcublas.so.13"
	nvrtc12File, nvrtc13File = "libnvrtc.so.12", "libnvrtc.so.13"
)

func openLibrary(file string) (uintptr, error) {
	return purego.Dlopen(file, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func findSymbol(library uintptr, name string) (uintptr, error) { return purego.Dlsym(library, name) }

func invoke(address uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(address, args...)
	return result
}

func keepingSignals(f func()) { sigguard.Forbidding(f) }
