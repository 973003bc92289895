package givens

import (
	"math"
	"math/cmplx"
	"testing"
)

func TestFit(t *testing.T) {
	// |3i·y − 5|² + |4y|² is least at y = −0.6i, where it is 16.
	f := New(5)
	if !f.Add([]complex128{3i, 4}, 0) {
		t.Fatal("the first column was refused")
	}
	if f.Add([]complex128{6i, 8, 0}, 1e-14) {
		t.Error("a multiple of the first column was taken")
	}
	if y := f.Solution(); f.Len() != 1 || cmplx.Abs(y[0]+0.6i) > 1e-15 || math.Abs(f.Residual()-4) > 1e-15 {
		t.Errorf("got %v with the residual %v, want [-0.6i] and 4", y, f.Residual())
	}
}
