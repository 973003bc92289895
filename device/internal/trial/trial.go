// Package trial makes random contractions for tests, and checks kernels on them
// against plain loops.
package trial

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// DTypes lists every built-in dtype.
var DTypes = []tensor.DType{tensor.Bool, tensor.Int32, tensor.Int64, tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128}

// Case is a contraction and its dtypes. If B is 0, it is a sum over A alone.
type Case struct {
	dotgeneral.Problem
	A, B, C tensor.DType
}

// Random returns a contraction with no empty axis and up to about the given
// number of multiplications. Its tensors may be permuted, padded, reversed or
// broadcast, and its operands of narrower dtypes.
func Random(rng *rand.Rand, dtype tensor.DType, work int, operands int) Case {
	c := Case{A: operandType(rng, dtype), C: dtype}
	if operands == 2 {
		c.B = operandType(rng, dtype)
		c.ConjA, c.ConjB = c.A.IsComplex() && rng.IntN(2) == 0, c.B.IsComplex() && rng.IntN(2) == 0
	}
	// Each row says which of A, B and C have an axis. The rarer kinds come last.
	kinds := [][3]int{{1, 0, 1}, {1, 1, 0}, {0, 1, 1}, {1, 1, 1}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {0, 0, 0}}
	var sizes []int
	var strides [][3]int
	for left := rng.IntN(9); left > 0; left-- {
		size := max(1, int(math.Pow(float64(work), min(1, 1.8*rng.Float64()/float64(left)))))
		work /= size
		kind := kinds[rng.IntN(4)]
		if rng.IntN(8) == 0 {
			kind = kinds[rng.IntN(len(kinds))]
		}
		kind[1] *= operands - 1
		sizes, strides = append(sizes, size), append(strides, kind)
	}
	for t := range 3 {
		order, step, odd := rng.Perm(len(sizes)), 1, rng.IntN(4) == 0
		if rng.IntN(3) == 0 {
			slices.Sort(order)
		}
		for _, i := range order {
			if strides[i][t] == 0 {
				continue
			}
			if odd {
				step += rng.IntN(2) * rng.IntN(3)
				strides[i][t] -= 2 * rng.IntN(2) * rng.IntN(2)
			}
			strides[i][t] *= step
			step *= sizes[i]
		}
	}
	for i, s := range strides {
		if x := (dotgeneral.Axis{Size: sizes[i], A: s[0], B: s[1], C: s[2]}); x.C != 0 {
			c.Kept = append(c.Kept, x)
		} else {
			c.Summed = append(c.Summed, x)
		}
	}
	return c
}

func operandType(rng *rand.Rand, dtype tensor.DType) tensor.DType {
	if other := DTypes[rng.IntN(len(DTypes))]; rng.IntN(4) == 0 && tensor.Promote(other, dtype) == dtype {
		return other
	}
	return dtype
}

// Prepare returns the back end's kernel for the case.
func (c Case) Prepare(b device.Backend) (device.Kernel, error) {
	if c.B == 0 {
		return b.Sum(c.Kept, c.Summed, c.C, c.A)
	}
	return device.Dot(b, c.Problem, c.C, c.A, c.B)
}

// Map spells the case as an elementwise product and a sum.
func (c Case) Map() device.Map {
	m := device.Map{Reduce: device.Add, Operands: []device.Operand{{DType: c.A}}}
	if c.B != 0 {
		m.Operands = append(m.Operands, device.Operand{DType: c.B})
	}
	for i, x := range slices.Concat(c.Summed, c.Kept) {
		m.Shape, m.Strides = append(m.Shape, x.Size), append(m.Strides, x.C)
		for t := range m.Operands {
			m.Operands[t].Strides = append(m.Operands[t].Strides, []int{x.A, x.B}[t])
		}
		if i < len(c.Summed) {
			m.Reduced = append(m.Reduced, i)
		}
	}
	term := func(f device.Func, args ...int) int {
		m.Terms = append(m.Terms, device.Term{Func: f, Args: args, DType: c.C})
		return len(m.Operands) + len(m.Terms) - 1
	}
	var factors []int
	for t, op := range m.Operands {
		id := t
		if op.DType != c.C {
			id = term(device.Cast, id)
		}
		if []bool{c.ConjA, c.ConjB}[t] {
			id = term(device.Conj, id)
		}
		factors = append(factors, id)
	}
	if len(factors) == 2 {
		term(device.Mul, factors...)
	}
	return m
}

// Fixture is a case's data and its right answer. The data are small integers,
// so that the answer is exact in any order of summation.
type Fixture struct {
	Case
	a, b, c      *Memory
	before, want []complex128 // for all of c, gaps included
}

// untouched is what the gaps of the result hold.
const untouched = 1

// NewFixture makes data for the case. The caller must Free it.
func NewFixture(tb testing.TB, rng *rand.Rand, c Case) *Fixture {
	f := &Fixture{Case: c}
	all := slices.Concat(c.Kept, c.Summed)
	f.a = operand(tb, rng, c.A, all, func(x dotgeneral.Axis) int { return x.A })
	if c.B != 0 {
		f.b = operand(tb, rng, c.B, all, func(x dotgeneral.Axis) int { return x.B })
	}
	f.c = spanning(tb, rng, c.C, c.Kept, func(x dotgeneral.Axis) int { return x.C })
	f.want = slices.Repeat([]complex128{untouched}, f.c.Len)
	f.before = slices.Clone(f.want)
	each(c.Kept, dotgeneral.Axis{}, func(i dotgeneral.Axis) {
		var sum complex128
		each(c.Summed, i, func(at dotgeneral.Axis) {
			term := conjugate(f.a.At(at.A), c.ConjA)
			if f.b != nil {
				term *= conjugate(f.b.At(at.B), c.ConjB)
			}
			sum += term
		})
		// Unless the result is to be read, it starts as something that would show.
		old := &f.before[f.c.Origin+i.C]
		if sum, *old = sum*c.Factor(), complex(math.NaN(), math.NaN()); c.Beta != 0 {
			f.c.Set(i.C, complex(float64(rng.IntN(3)-1), float64(rng.IntN(3))))
			*old = f.c.At(i.C)
			sum += c.Beta * *old
		}
		if c.C == tensor.Bool && sum != 0 {
			sum = 1
		}
		f.want[f.c.Origin+i.C] = sum
	})
	return f
}

// Free releases the data.
func (f *Fixture) Free() {
	for _, m := range []*Memory{f.a, f.b, f.c} {
		m.Free()
	}
}

// Check runs the kernel, and reports a wrong element or a write to a gap.
func (f *Fixture) Check(tb testing.TB, k device.Kernel) error {
	for i, v := range f.before {
		f.c.Set(i-f.c.Origin, v)
	}
	if err := k.Run(tb.Context(), f.c.Pointer(), Pointers(f.a, f.b)); err != nil {
		return err
	}
	for i, want := range f.want {
		if got := f.c.At(i - f.c.Origin); got != want {
			return fmt.Errorf("%+v: got %v at offset %d, want %v", f.Case, got, i-f.c.Origin, want)
		}
	}
	return nil
}

// operand fills the elements that axes reach, and poisons the gaps between them.
func operand(tb testing.TB, rng *rand.Rand, dtype tensor.DType, axes []dotgeneral.Axis, stride func(dotgeneral.Axis) int) *Memory {
	axes = slices.DeleteFunc(slices.Clone(axes), func(x dotgeneral.Axis) bool { return stride(x) == 0 })
	m := spanning(tb, rng, dtype, axes, stride)
	for i := range m.Len {
		m.Set(i-m.Origin, complex(math.NaN(), math.NaN()))
	}
	each(axes, dotgeneral.Axis{}, func(at dotgeneral.Axis) {
		v := complex(float64(rng.IntN(7)-3), float64(rng.IntN(7)-3))
		if dtype == tensor.Bool && rng.IntN(3) > 0 {
			v = 0
		}
		m.Set(stride(at), v)
	})
	return m
}

func spanning(tb testing.TB, rng *rand.Rand, dtype tensor.DType, axes []dotgeneral.Axis, stride func(dotgeneral.Axis) int) *Memory {
	var lo, hi int
	for _, x := range axes {
		reach := max(x.Size-1, 0) * stride(x)
		lo, hi = lo+min(reach, 0), hi+max(reach, 0)
	}
	m := NewMemory(tb, dtype, hi-lo+1, rng.IntN(2) == 0)
	m.Origin = -lo
	return m
}

// each calls f with the offsets of every position of axes, counted from start.
func each(axes []dotgeneral.Axis, start dotgeneral.Axis, f func(dotgeneral.Axis)) {
	if len(axes) == 0 {
		f(start)
		return
	}
	x := axes[0]
	for i := range x.Size {
		each(axes[1:], dotgeneral.Axis{A: start.A + i*x.A, B: start.B + i*x.B, C: start.C + i*x.C}, f)
	}
}

func conjugate(z complex128, really bool) complex128 {
	if really {
		return complex(real(z), -imag(z))
	}
	return z
}
