package factor

import (
	"fmt"
	"math"

	"github.com/tfx/tfx/device"
)

var (
	errSingular = fmt.Errorf("%w to working precision; regularize it, or solve by least squares", device.ErrSingular)
	errOverflow = fmt.Errorf("%w, or too small beside the right-hand side: the solution overflows", device.ErrSingular)
)

// Up to evenSpread, in binary orders, the scales of rows or columns do not matter. From
// wideSpread on, they may hide the true condition.
const evenSpread, wideSpread = 6, 24

// conditionLimits returns the condition numbers up to which a matrix is taken as it is, and
// up to which its solutions need no refinement.
func conditionLimits[R float]() (unscaled, unrefined float64) {
	if isSingle[R]() {
		return 1 << 10, 1 << 10
	}
	return 1 << 16, 1 << 24
}

// solve sets X = A⁻¹B.
func (s *solver[T, R]) solve(x, a, b matrix[T], unchecked bool) {
	// Within this many binary orders of 1, an estimate of the condition stays in range.
	const moderate = 30
	norm := s.finiteNorm(a.data)
	s.finiteNorm(b.data)
	if unchecked {
		f := s.eliminate(a, b.cols)
		if f.deficient {
			fail(errSingular)
		}
		x.copyFrom(b)
		if f.apply(x); !s.finite(x) {
			fail(errOverflow)
		}
		return
	}
	sys := system[T, R]{solver: s, a: a, sides: b.cols}
	if e := exponent(norm); -moderate < e && e < moderate {
		if sys.factorize(); sys.wellConditioned() {
			x.copyFrom(b)
			if sys.factors.apply(x); s.finite(x) {
				return
			}
		}
	}
	sys.equilibrate()
	if sys.solve(x, b); !s.finite(x) {
		fail(errOverflow)
	}
}

func (s *solver[T, R]) finite(x matrix[T]) bool { return s.norm(x.data) <= math.MaxFloat64 }

// system is a matrix that is ready to be solved with.
type system[T scalar, R float] struct {
	*solver[T, R]
	a     matrix[T] // compact, and already scaled
	by    scaling
	sides int

	factors *triangles[T, R]
	// condition is an estimate of the root mean square of the singular values over the least.
	condition float64
}

// factorize sets the factors and the condition. A step of inverse iteration finds the least
// singular value, and the better the farther it lies below the rest.
func (sys *system[T, R]) factorize() {
	norm := sys.norm(sys.a.data)
	sys.factors, sys.condition = sys.stableFactors(sys.a, norm, sys.sides), math.Inf(1)
	if sys.factors.deficient {
		return
	}
	x := sys.probe(sys.a.rows)
	sys.factors.apply(x)
	size := sys.norm(x.data)
	if estimate := sys.factors.adjointGain(x.data) / size * norm / math.Sqrt(float64(x.rows)); estimate > 0 {
		sys.condition = estimate
	}
}

// probe returns a column that is orthogonal to nothing in particular.
func (s *solver[T, R]) probe(rows int) matrix[T] {
	x := uninit[T](s.work, rows)
	var random noise
	for i, p := 0, parts[T, R](x); i < len(p); i++ {
		p[i] = R(random.next())
	}
	return column(x)
}

func (sys *system[T, R]) wellConditioned() bool {
	unscaled, _ := conditionLimits[R]()
	return sys.condition <= unscaled
}

func (sys *system[T, R]) singular() bool { return sys.condition*precision[R]() > 0.25 }

// equilibrate scales the rows and columns, and fails if the matrix is singular even so.
func (sys *system[T, R]) equilibrate() {
	const attempts = 6
	given, n := sys.a, sys.a.rows
	by := sys.fitted(given)
	sys.by, sys.a = by, newCompact[T](sys.work, n, n)
	if sys.factors != nil && !sys.singular() && by.spread() <= evenSpread {
		clear(by.rows)
		clear(by.cols)
		sys.a = given
		return
	}
	// Where there are zeros, the largest elements are a poor guide to the scaling, and may
	// be all that makes the condition bad.
	uneven := by.spread() > wideSpread
	for attempt := 1; ; attempt++ {
		rescale[T, R](sys.a, given, by)
		sys.factorize()
		suspect := sys.singular() || uneven && !sys.wellConditioned()
		if !suspect || attempt == attempts || !sys.factors.perronColumns(by, sys.a) {
			break
		}
		fitRows[T, R](by, given)
	}
	if sys.singular() {
		fail(errSingular)
	}
}

// solve sets X = A⁻¹B for the matrix as it was given.
func (sys *system[T, R]) solve(x, b matrix[T]) {
	// The factors of a singular matrix may be those of a neighbor that is not. Refinement
	// then fails on most right-hand sides, but B need not be one of them.
	if sys.condition*precision[R]() > 1e-3 {
		probe := sys.probe(sys.a.rows)
		sys.refine(newCompact[T](sys.work, probe.rows, 1), probe, nil)
	}
	right := scaling{sys.by.rows, uninit[int](sys.work, b.cols)}
	fitColumns[T, R](right, b)
	// The columns are kept large, so that their small elements stay in range.
	least, most := 480, 980
	if isSingle[R]() {
		least, most = 50, 120
	}
	for j, e := range right.cols {
		right.cols[j] = min(max(-e, least), most) + e
	}
	scaled := newCompact[T](sys.work, b.rows, b.cols)
	rescale[T, R](scaled, b, right)
	switch _, unrefined := conditionLimits[R](); {
	case sys.by.spread() > evenSpread:
		sys.refine(x, scaled, sys.by.cols)
	case sys.condition > unrefined:
		sys.refine(x, scaled, nil)
	default:
		x.copyFrom(scaled)
		sys.factors.apply(x)
	}
	negate(right.cols)
	rescale[T, R](x, x, scaling{sys.by.cols, right.cols})
}
