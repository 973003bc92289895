//go:build !(linux || windows) || !(amd64 || arm64) || android || nocuda

package driver

import "errors"

const driverFile, blas12File, blas13File, nvrtc12File, nvrtc13File = "", "", "", "", ""

var errPlatform = errors.New("that needs 64-bit Linux or Windows, and a build without the tag nocuda")

func openLibrary(string) (uintptr, error) { return 0, errPlatform }

func findSymbol(uintptr, string) (uintptr, error) { return 0, errPlatform }

// invoke is never reached, since no library opens.
func invoke(uintptr, []uintptr) uintptr { panic(errPlatform) }

func keepingSignals(f func()) { f() }
