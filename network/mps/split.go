package mps

import (
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

// noiseFloor is the size, relative to the largest, under which a Schmidt value is a rounding error.
func noiseFloor(dtype tensor.DType) float64 {
	if dtype.Real() == tensor.Float32 {
		return 16 * 0x1p-23
	}
	return 16 * 0x1p-52
}

// split factors a part of a state, as a matrix. A truncation with no Floor and no Cutoff
// drops rounding errors, which would double a bond at every gate. A traced one keeps
// them, so that its sizes are known.
func split(matrix value, truncation linalg.Truncation) linalg.Factors {
	if keepsZeros(truncation) && !matrix.IsTraced() {
		truncation.Floor = noiseFloor(matrix.DType())
	}
	return linalg.TruncatedSVD(matrix, truncation)
}

func keepsZeros(t linalg.Truncation) bool { return t.Floor == 0 && t.Cutoff == 0 }
