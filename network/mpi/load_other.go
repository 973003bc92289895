//go:build !((linux || darwin) && (amd64 || arm64)) || android || nompi

package mpi

import "fmt"

func load() (*library, error) {
	return nil, fmt.Errorf("%w: that takes a build for Linux or macOS, on amd64 or arm64, without the tag nompi", ErrUnavailable)
}

func keepingSignals(f func()) { f() }
