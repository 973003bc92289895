package linalg

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// A penalty Λ, far above the rest of the spectrum, magnifies the rounding errors of every
// vector. But F = 1 − A/Λ removes them, and changes the other eigenvectors only in length. So
// F·(A − σ)·F has those eigenvectors, and the penalized states at zero, which is above the
// eigenvalues under σ. It helps if a product's errors stay within the penalized states.

// withoutPenalty searches again in that way, after rounding errors have spoiled the pairs
// that were found. It reports whether the new ones pass the same checks.
func (s *eigenSearch) withoutPenalty(ctx context.Context, start value) bool {
	if len(s.found) < s.Count {
		return false
	}
	last := s.found[len(s.found)-1]
	penalty := slices.MaxFunc(s.spectrum, func(p, q ritzPair) int { return cmp.Compare(p.value, q.value) }).value
	shift := last.value + 2*(last.residual+s.rounding())
	if !(math.Abs(shift) < penalty/100) {
		return false
	}
	apply := func(v value) value { s.products++; return s.operator(v).Scale(s.sign) }
	filter := func(v value) value { return v.Sub(apply(v).Scale(1 / penalty)) }
	// The shift is far too high if the errors were large, and the first pass finds a better one.
	var pairs Eigenpairs
	for range 2 {
		opts := LanczosOptions{Count: s.Count, Vectors: s.Vectors, Tolerance: s.Tolerance, MaxProducts: (s.MaxProducts - s.products) / 8}
		if opts.MaxProducts < s.Count {
			return false
		}
		var err error
		pairs, _, err = lanczos(ctx, func(v value) value {
			v = filter(v)
			return filter(apply(v).Sub(v.Scale(shift)))
		}, filter(filter(start)), opts)
		if err != nil || !pairs.Converged || pairs.Values[s.Count-1] >= 0 {
			return false
		}
		highest := pairs.Values[s.Count-1] + shift
		better := highest + max(math.Abs(highest), -pairs.Values[0]/1e3)
		if better > shift/2 {
			break
		}
		shift = better
	}
	s.found, s.defect = s.found[:0], math.Inf(1) // which makes verify measure each pair
	for _, v := range pairs.Vectors {
		v = filter(filter(v))
		p := ritzPair{vector: v.Div(Norm(v))}
		if s.verify(ctx, &p) != nil {
			return false
		}
		s.found = append(s.found, p)
	}
	s.sort()
	return true
}
