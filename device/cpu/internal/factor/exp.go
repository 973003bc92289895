package factor

import (
	"fmt"
	"math"
	"math/cmplx"

	"github.com/tfx/tfx/device"
)

// The exponential is a Taylor polynomial of a scaled-down matrix, squared back up. Unlike
// a Padé approximant it takes only products, whose rounding errors keep the zeros of a
// matrix and do not depend on how its rows and columns are scaled.

const (
	// taylorBlock is the highest power that is formed. The polynomial is a sum of up to
	// maxBlocks blocks of that many terms (Paterson and Stockmeyer, 1973).
	taylorBlock, maxBlocks = 4, 5
	// singleLoss is the estimated growth of rounding errors that calls for double precision,
	// and doubleLoss that which calls for a check.
	singleLoss, doubleLoss = 1 << 7, 1 << 18
)

var errSensitiveExp = fmt.Errorf("%w: the last bits of the matrix change its exponential by over a millionth; "+
	"take a shorter time, or a basis in which the matrix is triangular", device.ErrIllConditioned)

// exp sets result to the exponential of A.
func (s *solver[T, R]) exp(result, a matrix[T]) {
	b, exponents := s.balance(a, s.finiteNorm(a.data))
	if isSingle[R]() && exponents != nil {
		s.expInDouble(result, a)
		return
	}
	e := exponential[T, R]{solver: s, isolated: s.isolated(a), exponents: exponents}
	e.start(b)
	if isSingle[R]() && math.Ldexp(1, e.squarings) > singleLoss {
		s.expInDouble(result, a)
		return
	}
	e.finish()
	switch {
	case isSingle[R]() && !(e.loss <= singleLoss):
		s.expInDouble(result, a)
		return
	case e.loss > doubleLoss:
		e.check(exponents)
	}
	unbalance[T, R](e.m, e.exponents)
	result.copyFrom(e.m)
}

func (s *solver[T, R]) expInDouble(result, a matrix[T]) {
	if isComplex[T, R]() {
		expAs[complex128](s, result, a)
	} else {
		expAs[float64](s, result, a)
	}
}

func expAs[W, T scalar, R float](s *solver[T, R], result, a matrix[T]) {
	wide := newCompact[W](s.work, a.rows, a.cols)
	doubleOf[W](s).exp(wide, widened[W](s, a))
	convert[T, R, W, float64](result, wide)
}

// exponential is the state of one evaluation of exp(B), where B is balanced.
type exponential[T scalar, R float] struct {
	*solver[T, R]
	isolated  []bool
	exponents []int // of the balancing that is still to be undone

	b                 matrix[T]
	powers            [taylorBlock]matrix[T] // of B over 2^squarings
	blocks, squarings int

	m, spare matrix[T] // m is the exponential so far
	// excess is the diagonal of m less 1. It keeps the digits of a slow rate that a fast one
	// has scaled down to where adding 1 would round them away.
	excess []T
	norms  []float64 // of m, before each squaring and at the end
	loss   float64   // an estimate of how much rounding errors have grown
}

// start forms the powers of B, and chooses the degree and the squarings from the norm of
// the highest (Al-Mohy and Higham, 2009), which may be far less than that of B suggests.
func (e *exponential[T, R]) start(b matrix[T]) {
	n, norm := b.rows, e.norm(b.data)
	fresh := func() matrix[T] { return matrix[T]{uninit[T](e.work, n*n), n, n, n} }
	e.b, e.m, e.spare = b, fresh(), fresh()
	first := max(exponent(norm), 0)
	for k := range e.powers {
		if e.powers[k] = fresh(); k == 0 {
			e.scale(e.powers[0].data, b.data, math.Ldexp(1, -first))
		} else {
			e.multiply(e.powers[k], e.powers[k-1], e.powers[0], 0)
		}
	}
	// A power that is much smaller still may have underflowed.
	const leastRadius = -24
	radius := float64(first) + max(math.Log2(e.norm(e.powers[taylorBlock-1].data))/taylorBlock, leastRadius)
	// The first term that is left out must be negligible after the balancing is undone.
	allowed := float64(exponent(precision[R]()/16) - spread(e.exponents))
	for blocks := 1; blocks <= maxBlocks; blocks++ {
		degree := taylorBlock * blocks
		reach := (allowed - float64(exponent(inverseFactorials[degree+1]))) / float64(degree)
		if squarings := max(int(math.Ceil(radius-reach)), 0); blocks == 1 || blocks+squarings <= e.blocks+e.squarings {
			e.blocks, e.squarings = blocks, squarings
		}
	}
	for k, power := range e.powers {
		e.scale(power.data, power.data, math.Ldexp(1, (k+1)*(first-e.squarings)))
	}
}

var inverseFactorials = func() (c [taylorBlock*maxBlocks + 2]float64) {
	factorial := 1.0
	for k := range c {
		c[k] = 1 / factorial
		factorial *= float64(k + 1)
	}
	return c
}()

// sumSeries sets m to the Taylor polynomial without its leading 1.
func (e *exponential[T, R]) sumSeries() {
	for block := e.blocks - 1; block >= 0; block-- {
		e.m, e.spare = e.spare, e.m
		if block == e.blocks-1 {
			clear(e.m.data)
		} else {
			e.multiply(e.m, e.spare, e.powers[taylorBlock-1], 0)
		}
		for k := taylorBlock; k > 0; k-- {
			e.addScaled(e.m.data, fromReal[T, R](inverseFactorials[block*taylorBlock+k]), e.powers[k-1].data)
		}
	}
}

// finish sums the series and squares it.
func (e *exponential[T, R]) finish() {
	n := e.b.rows
	e.sumSeries()
	e.excess, e.norms = uninit[T](e.work, n), uninit[float64](e.work, e.squarings+1)
	for i := range n {
		e.excess[i] = *e.m.at(i, i)
		*e.m.at(i, i) += 1
	}
	// The norm of the identity is the unit. A sum that is much larger has powers that cancelled.
	unit, factor := math.Sqrt(float64(n)), 0.0
	e.loss = max(e.norm(e.powers[0].data)/unit, 1) * max(e.norm(e.m.data)/unit, 1)
	for step := range e.norms {
		left := e.squarings - step
		if step > 0 {
			e.square(left)
		}
		e.setIsolated(left)
		norm := e.norm(e.m.data)
		e.norms[step] = norm
		// A normal matrix has a square at least this large. If it is smaller, terms cancelled.
		if cancelled := factor / norm * factor / unit; cancelled > 1 && norm > 0 {
			e.loss *= cancelled
		}
		if factor = norm; norm < 1e-100 && e.exponents != nil {
			// An element that is about to underflow may be large once it is scaled back.
			unbalance[T, R](e.m, e.exponents)
			e.exponents, factor = nil, e.norm(e.m.data)
		}
	}
	e.loss = math.Ldexp(e.loss, e.squarings)
}

// square squares m, after which the given number of squarings are left.
func (e *exponential[T, R]) square(left int) {
	// So few squarings cannot make much of a rounded diagonal.
	const plain = 3
	e.poll()
	m := e.m
	e.multiply(e.spare, m, m, 0)
	e.m, e.spare = e.spare, m
	if left < plain {
		return
	}
	for i, x := range e.excess {
		if e.isolated[i] || magnitude[T, R](&e.excess[i]) > 0.25 {
			e.excess[i] = *e.m.at(i, i) - 1
			continue
		}
		var sum T
		for k, y := range m.col(i) {
			if k != i {
				sum += m.data[i+k*m.stride] * y
			}
		}
		e.excess[i] = sum + x*(2+x)
		*e.m.at(i, i) = 1 + e.excess[i]
	}
}

// setIsolated puts in the diagonal elements that are exponentials of scalars.
func (e *exponential[T, R]) setIsolated(left int) {
	for i, alone := range e.isolated {
		if !alone {
			continue
		}
		from, to := parts[T, R](e.b.col(i)[i:i+1]), parts[T, R](e.m.col(i)[i:i+1])
		x := math.Ldexp(float64(from[0]), -left)
		if len(from) == 1 {
			to[0] = R(math.Exp(x))
		} else {
			z := cmplx.Exp(complex(x, math.Ldexp(float64(from[1]), -left)))
			to[0], to[1] = R(real(z)), R(imag(z))
		}
	}
}

// check fails unless a matrix that differs from B in its last bits has nearly the same
// exponential. The estimate of the loss cannot tell a stiff matrix, whose result is
// accurate, from one that is ill-conditioned.
func (e *exponential[T, R]) check(exponents []int) {
	b := e.b
	nearby := newCompact[T](e.work, b.rows, b.cols)
	var random noise
	to := parts[T, R](nearby.data)
	for i, x := range parts[T, R](b.data) {
		// Changes of either sign could cancel in a small matrix.
		to[i] = x + x*R(precision[R]()*(3+2*random.next()))
	}
	for i, alone := range e.isolated {
		if alone {
			*nearby.at(i, i) = *b.at(i, i)
		}
	}
	twin := exponential[T, R]{solver: e.solver, isolated: e.isolated, exponents: exponents}
	twin.start(nearby)
	twin.finish()
	// Rounding errors may have taken both to zero or to infinity, but not at the same pace.
	const least, most = 1e-290, 1e290
	for left := min(e.squarings, twin.squarings); left >= 0; left-- {
		x, y := e.norms[e.squarings-left], twin.norms[twin.squarings-left]
		if !(x > least && x < most) {
			return
		}
		if !(math.Abs(x-y) <= tolerated*x) {
			fail(errSensitiveExp)
		}
	}
	e.addScaled(twin.m.data, -1, e.m.data)
	if !(e.norm(twin.m.data) <= tolerated*e.norm(e.m.data)) {
		fail(errSensitiveExp)
	}
}
