package einsum_test

import (
	"fmt"
	"math"
	"math/big"
	"math/cmplx"
	"math/rand/v2"
	"slices"

	"github.com/tfx/tfx/tensor"
)

// exact is a complex sum in math/big, with the sum of the moduli of its terms.
type exact struct{ re, im, size *big.Float }

func bigFloat() *big.Float { return new(big.Float).SetPrec(128) }

func exactly(z complex128, exponent int) exact {
	of := func(x float64) *big.Float { return bigFloat().SetMantExp(bigFloat().SetFloat64(x), exponent) }
	return exact{of(real(z)), of(imag(z)), bigFloat().Add(of(math.Abs(real(z))), of(math.Abs(imag(z))))}
}

func (x exact) plus(y exact) exact {
	return exact{bigFloat().Add(x.re, y.re), bigFloat().Add(x.im, y.im), bigFloat().Add(x.size, y.size)}
}

func (x exact) times(y exact) exact {
	mul := func(a, b *big.Float) *big.Float { return bigFloat().Mul(a, b) }
	return exact{bigFloat().Sub(mul(x.re, y.re), mul(x.im, y.im)), bigFloat().Add(mul(x.re, y.im), mul(x.im, y.re)), mul(x.size, y.size)}
}

// exactSum returns the column-major elements of the product of the factors, summed into a
// tensor of the given labels and shape. The marked factors are conjugated.
func (p problem) exactSum(factors []*tensor.Tensor, inputs [][]int, conjugated func(k int) bool, output, shape []int) []exact {
	position := func(labels, shape, values []int) (at int) {
		for axis, label := range slices.Backward(labels) {
			at = at*shape[axis] + min(values[label], shape[axis]-1)
		}
		return at
	}
	elements, shapes := make([][]exact, len(factors)), make([][]int, len(factors))
	for k, t := range factors {
		shapes[k] = t.Shape()
		for _, z := range dense(t).ColMajor() {
			if conjugated(k) {
				z = cmplx.Conj(z)
			}
			elements[k] = append(elements[k], exactly(z, 0))
		}
	}
	sums := slices.Repeat([]exact{exactly(0, 0)}, must(tensor.Zeros(tensor.Bool, shape...)).Len())
	for values := range must(tensor.Zeros(tensor.Bool, p.sizes...)).All() {
		product := exactly(1, 0)
		for k := range factors {
			product = product.times(elements[k][position(inputs[k], shapes[k], values)])
		}
		at := position(output, shape, values)
		sums[at] = sums[at].plus(product)
	}
	return sums
}

func (p problem) exactValue() []exact {
	return p.exactSum(p.operands, p.inputs, func(int) bool { return false }, p.output, p.shape())
}

// exactGradient is that of Re<cotangent, result> for operand i.
func (p problem) exactGradient(i int, cotangent *tensor.Tensor) []exact {
	factors, inputs := slices.Clone(p.operands), slices.Clone(p.inputs)
	factors[i], inputs[i] = cotangent, p.output
	return p.exactSum(factors, inputs, func(k int) bool { return k != i }, p.inputs[i], p.operands[i].Shape())
}

// differs says how got times 2^exponent is further from want than the rounding of each
// element's own terms, in the given precision, and the range of got's dtype explain.
func differs(got *tensor.Tensor, exponent int, want []exact, precision tensor.DType) error {
	tolerance, tiny, huge := 1e-13, 0x1p-1072, 0x1p1023
	if got.DType().Real() == tensor.Float32 {
		tolerance, tiny, huge = 1e-5, 0x1p-147, 0x1p127
	} else if precision.Real() == tensor.Float32 {
		tolerance = 1e-5
	}
	for i, z := range dense(got).ColMajor() {
		w := want[i]
		if !got.DType().IsComplex() {
			w.im = bigFloat()
		}
		if cmplx.IsInf(z) || cmplx.IsNaN(z) {
			if w.size.Cmp(exactly(complex(huge, 0), exponent).size) < 0 {
				return fmt.Errorf("element %d is %v * 2^%d, want %.9g%+.9gi", i, z, exponent, w.re, w.im)
			}
			continue
		}
		miss := w.plus(exactly(-z, exponent))
		allowed := w.times(exactly(complex(tolerance, 0), 0)).plus(exactly(complex(tiny, 0), exponent)).size
		if miss.re.Abs(miss.re).Cmp(allowed) > 0 || miss.im.Abs(miss.im).Cmp(allowed) > 0 {
			return fmt.Errorf("element %d is %v * 2^%d, want %.9g%+.9gi", i, z, exponent, w.re, w.im)
		}
	}
	return nil
}

// wild returns a tensor of any signs and phases, with zeros, whose elements span a fraction of
// the dtype's range, subnormal numbers included.
func wild(rng *rand.Rand, dtype tensor.DType, shape []int, fraction float64) *tensor.Tensor {
	lowest, highest := -1074, 1023
	if dtype.Real() == tensor.Float32 {
		lowest, highest = -149, 127
	}
	width := int(fraction * float64(highest-lowest))
	least, zeros := lowest+rng.IntN(highest-lowest-width+1), []float64{0, 0.1, 0.5}[rng.IntN(3)]
	values := make([]complex128, must(tensor.Zeros(tensor.Bool, shape...)).Len())
	for i := range values {
		if exponent := least + rng.IntN(width+1); rng.Float64() >= zeros {
			values[i] = complex(math.Ldexp(2*rng.Float64()-1, exponent), math.Ldexp(2*rng.Float64()-1, exponent))
		}
	}
	return must(must(tensor.FromColMajor(values, shape...)).Cast(dtype))
}

func inexact(dtype tensor.DType) bool { return dtype.Real().IsFloat() }

// wildProblem has a floating-point result, and up to three operands for each of a random
// problem's. A few keep their small integers, in views of any strides.
func wildProblem(rng *rand.Rand, maxWork int) problem {
	p := randomProblem(rng, maxWork)
	for !inexact(p.dtype) {
		p = randomProblem(rng, maxWork)
	}
	fraction := []float64{0.05, 0.3, 0.6, 1, 1}[rng.IntN(5)]
	for range rng.IntN(2*len(p.operands) + 1) {
		k := rng.IntN(len(p.operands))
		p.inputs, p.operands = append(p.inputs, p.inputs[k]), append(p.operands, p.operands[k])
	}
	for k, t := range p.operands {
		if inexact(t.DType()) && rng.IntN(6) > 0 {
			p.operands[k] = wild(rng, t.DType(), t.Shape(), fraction)
		}
	}
	return p
}
