package mps

import (
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// noiseFloor is the size, relative to the largest, under which a Schmidt value is a rounding error.
func noiseFloor(dtype tensor.DType) float64 {
	if dtype.Real() == tensor.Float32 {
		return 16 * 0x1p-23
	}
	return 16 * 0x1p-52
}

// split factors a part of a state between the given indices and the rest. A truncation with no Floor and no Cutoff
// drops rounding errors, which would double a bond at every gate. A traced one keeps
// them, so that its sizes are known.
func split(t *network.Tensor, truncation linalg.Truncation, left ...network.Index) network.Factors {
	if v := t.Stored(); keepsZeros(truncation) && !v.IsTraced() {
		truncation.Floor = noiseFloor(v.DType())
	}
	return t.SVD(truncation, left...)
}

func keepsZeros(t linalg.Truncation) bool { return t.Floor == 0 && t.Cutoff == 0 }
