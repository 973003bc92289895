package trial

import (
	"fmt"
	"math"
	"math/big"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// Scaled returns the case with a random alpha and beta, small enough to keep a Fixture exact.
func (c Case) Scaled(rng *rand.Rand) Case {
	if c.C == tensor.Bool {
		c.Beta = 1
		return c
	}
	factors := []complex128{0, 1, 1, -1, 2, -3}
	if c.C.IsComplex() {
		factors = append(factors, 1i, 2-1i, 1+1i)
	}
	c.Alpha, c.Beta = new(factors[rng.IntN(len(factors))]), factors[rng.IntN(len(factors))]
	return c
}

// Algebra is a semiring on a dtype.
type Algebra struct {
	Semiring dotgeneral.Semiring
	DType    tensor.DType
}

func (a Algebra) String() string { return fmt.Sprint(a.Semiring, "/", a.DType) }

// Algebras lists each semiring on each dtype, with moduli of several sizes.
var Algebras = []Algebra{
	{dotgeneral.MaxPlus, tensor.Float32}, {dotgeneral.MaxPlus, tensor.Float64}, {dotgeneral.MaxPlus, tensor.Int32}, {dotgeneral.MaxPlus, tensor.Int64},
	{dotgeneral.MinPlus, tensor.Float32}, {dotgeneral.MinPlus, tensor.Float64}, {dotgeneral.MinPlus, tensor.Int32}, {dotgeneral.MinPlus, tensor.Int64},
	{dotgeneral.MaxTimes, tensor.Float32}, {dotgeneral.MaxTimes, tensor.Float64},
	{dotgeneral.LogSumExp, tensor.Float32}, {dotgeneral.LogSumExp, tensor.Float64},
	{dotgeneral.Modulo(2), tensor.Int32}, {dotgeneral.Modulo(1<<31 - 1), tensor.Int32},
	{dotgeneral.Modulo(1<<32 + 15), tensor.Int64}, {dotgeneral.Modulo(1<<63 - 25), tensor.Int64},
}

// In returns the contraction in an algebra, half of the time adding to C.
func (c Case) In(rng *rand.Rand, a Algebra) Case {
	c.Semiring, c.A, c.B, c.C, c.ConjA, c.ConjB = a.Semiring, a.DType, a.DType, a.DType, false, false
	c.Alpha, c.Beta = nil, complex(float64(rng.IntN(2)), 0)
	if narrow := a.DType - 1; rng.IntN(8) == 0 && a.DType.Size() == 8 {
		c.B = narrow
	}
	return c
}

// element is a float or an integer, as the dtype says.
type element struct {
	f float64
	n int64
}

func (m *Memory) element(offset int) element {
	switch m.dtype {
	case tensor.Int64:
		return element{n: *(*int64)(m.address(offset))}
	case tensor.Int32:
		return element{n: int64(real(m.At(offset)))}
	}
	return element{f: real(m.At(offset))}
}

func (m *Memory) setElement(offset int, e element) {
	switch m.dtype {
	case tensor.Int64:
		*(*int64)(m.address(offset)) = e.n
	case tensor.Int32:
		*(*int32)(m.address(offset)) = int32(e.n)
	default:
		m.Set(offset, complex(e.f, 0))
	}
}

func leastOf(dtype tensor.DType) int64 { return -1 << (8*dtype.Size() - 1) }

// drawer returns a source of elements. Each has its own spread, and its own rates of zeros
// and of awkward numbers.
func drawer(rng *rand.Rand, s dotgeneral.Semiring, dtype tensor.DType, terms int) func() element {
	zeros, awkward := []float64{0, 0, 0.3, 0.97}[rng.IntN(4)], []float64{0, 0, 0.3}[rng.IntN(3)]/float64(max(terms, 1))
	spread, least, p := []float64{1, 1, 30, 1000}[rng.IntN(4)], leastOf(dtype), s.Modulus()
	zero, center := element{math.Inf(-1), least}, spread*float64(rng.IntN(7)-3)
	if s == dotgeneral.MinPlus {
		zero = element{math.Inf(1), ^least}
	} else if s == dotgeneral.MaxTimes || p > 0 {
		zero = element{}
	}
	size := []int64{100, 1 << 30, min(^least, 1<<52), ^least}[rng.IntN(4)]
	return func() element {
		switch u := rng.Float64(); {
		case u < awkward:
			i := rng.IntN(5)
			return element{[]float64{math.Inf(1), math.Inf(-1), math.NaN(), -1, 0}[i], []int64{least, ^least, least + 1, ^least - 1, -1}[i]}
		case u > 1-zeros:
			return zero
		case p > 0 && spread == 1:
			return element{n: rng.Int64N(p)}
		case p > 0 && spread == 30:
			return element{n: p/2 - rng.Int64N(2)} // the largest about 0
		}
		e := element{center + spread*rng.NormFloat64(), rng.Int64N(size) - rng.Int64N(size)}
		if s == dotgeneral.MaxTimes {
			e.f = math.Abs(e.f)
		}
		return e
	}
}

// floatSum is the definition of a semiring on floats. It sums start and the products of pairs.
func floatSum(s dotgeneral.Semiring, start []element, pairs [][2]element) float64 {
	zero, pick := math.Inf(-1), math.Max
	switch s {
	case dotgeneral.MinPlus:
		zero, pick = math.Inf(1), math.Min
	case dotgeneral.MaxTimes:
		zero = 0
	}
	terms := []float64{zero}
	for _, e := range start {
		terms = append(terms, e.f)
	}
	for _, pair := range pairs {
		switch x, y := pair[0].f, pair[1].f; {
		case x != x || y != y || s == dotgeneral.MaxTimes && min(x, y) < 0:
			return math.NaN()
		case x == zero || y == zero:
		case s == dotgeneral.MaxTimes:
			terms = append(terms, x*y)
		default:
			terms = append(terms, x+y)
		}
	}
	if slices.ContainsFunc(terms, math.IsNaN) {
		return math.NaN()
	}
	top := zero
	for _, t := range terms {
		top = pick(top, t)
	}
	if s != dotgeneral.LogSumExp || math.IsInf(top, 0) {
		return top
	}
	var sum float64
	for _, t := range terms {
		sum += math.Exp(t - top)
	}
	return top + math.Log(sum)
}

// integerSum is floatSum for integers.
func integerSum(s dotgeneral.Semiring, least int64, start []element, pairs [][2]element) int64 {
	var sum, x, y big.Int
	if p := s.Modulus(); p > 0 {
		for _, e := range start {
			sum.SetInt64(e.n)
		}
		for _, pair := range pairs {
			sum.Add(&sum, x.Mul(x.SetInt64(pair[0].n), y.SetInt64(pair[1].n)))
		}
		return sum.Mod(&sum, big.NewInt(p)).Int64()
	}
	zero, pick := least, slices.Max[[]int64]
	if s == dotgeneral.MinPlus {
		zero, pick = ^least, slices.Min[[]int64]
	}
	terms := []int64{zero}
	for _, e := range start {
		terms = append(terms, e.n)
	}
	for _, pair := range pairs {
		switch a, b := pair[0].n, pair[1].n; {
		case a == zero || b == zero:
		case a == ^zero || b == ^zero:
			terms = append(terms, ^zero)
		case sum.Add(x.SetInt64(a), y.SetInt64(b)).IsInt64():
			terms = append(terms, max(least, min(sum.Int64(), ^least)))
		case a < 0:
			terms = append(terms, least)
		default:
			terms = append(terms, ^least)
		}
	}
	return pick(terms)
}

// CheckSemiring runs the kernel of a case whose semiring is not the ordinary one, on data with
// zeros, infinities and NaNs, and reports a wrong element or a write to a gap.
func CheckSemiring(tb testing.TB, rng *rand.Rand, c Case, k device.Kernel) error {
	all := slices.Concat(c.Kept, c.Summed)
	random := func(dtype tensor.DType, axes []dotgeneral.Axis, terms int, stride func(dotgeneral.Axis) int) *Memory {
		axes = slices.DeleteFunc(slices.Clone(axes), func(x dotgeneral.Axis) bool { return stride(x) == 0 })
		m, draw := spanning(tb, rng, dtype, axes, stride), drawer(rng, c.Semiring, dtype, terms)
		for i := range m.Len {
			m.Set(i-m.Origin, cmplx.NaN())
		}
		each(axes, dotgeneral.Axis{}, func(at dotgeneral.Axis) { m.setElement(stride(at), draw()) })
		return m
	}
	a := random(c.A, all, dotgeneral.Count(c.Summed), func(x dotgeneral.Axis) int { return x.A })
	defer a.Free()
	b := random(c.B, all, dotgeneral.Count(c.Summed), func(x dotgeneral.Axis) int { return x.B })
	defer b.Free()
	dst := random(c.C, c.Kept, 1, func(x dotgeneral.Axis) int { return x.C })
	defer dst.Free()

	want := make([]element, dst.Len)
	for i := range want {
		want[i] = dst.element(i - dst.Origin)
	}
	var pairs [][2]element
	each(c.Kept, dotgeneral.Axis{}, func(i dotgeneral.Axis) {
		pairs = pairs[:0]
		each(c.Summed, i, func(at dotgeneral.Axis) { pairs = append(pairs, [2]element{a.element(at.A), b.element(at.B)}) })
		out := want[dst.Origin+i.C:]
		if start := out[:int(real(c.Beta))]; c.C.IsInteger() {
			out[0].n = integerSum(c.Semiring, leastOf(c.C), start, pairs)
		} else {
			out[0].f = floatSum(c.Semiring, start, pairs)
		}
	})
	if err := k.Run(tb.Context(), dst.Pointer(), Pointers(a, b)); err != nil {
		return err
	}
	var tolerance float64
	if c.Semiring == dotgeneral.LogSumExp {
		tolerance = map[tensor.DType]float64{tensor.Float32: 1e-6, tensor.Float64: 4e-15}[c.C] * (1 + math.Sqrt(float64(dotgeneral.Count(c.Summed)))/16)
	}
	for i, w := range want {
		if c.C == tensor.Float32 {
			w.f = float64(float32(w.f))
		}
		got := dst.element(i - dst.Origin)
		near := !math.IsInf(w.f, 0) && math.Abs(got.f-w.f) <= tolerance*(8+math.Abs(w.f))
		if same := got.f == w.f || got.f != got.f && w.f != w.f; got.n != w.n || !same && !near {
			return fmt.Errorf("%+v: got %+v at offset %d, want %+v", c, got, i-dst.Origin, w)
		}
	}
	return nil
}
