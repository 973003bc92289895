package mps

import (
	"cmp"
	"errors"
	"math"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

var errNotHermitian = errors.New("mps: the Hamiltonian is not Hermitian; add the conjugate of each term, as AddWithConjugate does")

// checkHermitian returns the mean and the standard deviation of the eigenvalues, and fails if the operator
// differs from its adjoint by more than rounding explains. Lanczos would give a wrong answer with no sign of it.
//
// It carries both through one QR decomposition at each site, since a difference of squared
// norms would lose half the digits.
func (o *MPO) checkHermitian() (mean, spread float64, err error) {
	own, adjoint, logScale := graph.FromRowMajor([]float64{1}, 1, 1), graph.FromRowMajor([]float64{1}, 1, 1), 0.0
	trace := graph.FromRowMajor([]float64{1}, 1)
	for j, site := range o.sites {
		core, width := o.value(j, operatorLegs), o.bonds[j+1].Dim()
		both := graph.Concatenate(3, einsum.Apply("kw,wSsx->kSsx", own, core), einsum.Apply("kw,wsSx->kSsx", adjoint, core.Conj()))
		_, r := linalg.QR(both.Reshape(-1, 2*width))
		norm, err := graph.Item[float64](linalg.Norm(r))
		if err != nil || norm == 0 {
			return 0, 0, err
		}
		r, logScale = r.Scale(1/norm), logScale+math.Log(norm/math.Sqrt(float64(site.Dim())))
		trace = einsum.Apply("w,wssx->x", trace, core).Scale(1 / norm / math.Sqrt(float64(site.Dim())))
		own, adjoint = r.Slice(1, 0, width, 1), r.Slice(1, width, 2*width, 1)
	}
	skew, err := graph.Item[float64](linalg.Norm(own.Sub(adjoint)))
	if skew > tolerance(o.dtype()) {
		return 0, 0, errNotHermitian
	}
	// On this scale, the mean square is 1/2.
	mean, failure := graph.Item[float64](trace.Real().Reshape())
	return mean * math.Exp(logScale), math.Sqrt(max(0.5-mean*mean, 1e-16)) * math.Exp(logScale), cmp.Or(err, failure)
}

// tolerance is a relative error that rounding does not reach.
func tolerance(dtype tensor.DType) float64 {
	if dtype.Real() == tensor.Float32 {
		return 1e-5
	}
	return 1e-11
}
