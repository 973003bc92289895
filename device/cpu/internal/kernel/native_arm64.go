//go:build !purego

package kernel

import "github.com/tfx/tfx/tensor"

var neon = &Set{
	Name:        "neon",
	CopyRuns:    copyRunsPortable,
	vectorBytes: 16,
	families: families{
		tensor.Float32:    &neonF32,
		tensor.Float64:    &neonF64,
		tensor.Complex64:  &neonC64,
		tensor.Complex128: &neonC128,
	},
	// NEON has no masks, so the kernels branch on the number of bytes.
	mask: func(bytes, _ int) uint64 { return uint64(bytes) },
}

// Go requires NEON of every arm64 processor.
func native() []*Set { return []*Set{neon} }
