package kernel

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// Finisher returns the kernel that moves buffered products to C: it sums its terms in the
// semiring of p, and applies alpha and beta.
func Finisher(p *dotgeneral.Problem, dtype tensor.DType) ConvertFunc {
	if p.Semiring != dotgeneral.Ordinary {
		return ringOf(p.Semiring, dtype).finisher(p.Beta != 0)
	}
	alpha, beta := p.Factor(), p.Beta
	switch dtype {
	case tensor.Bool:
		return (&ring[uint8]{add: greater[uint8]}).finisher(beta != 0)
	case tensor.Int32:
		return linear(int32(real(alpha)), int32(real(beta)), beta != 0)
	case tensor.Int64:
		return linear(int64(real(alpha)), int64(real(beta)), beta != 0)
	case tensor.Float32:
		return linear(float32(real(alpha)), float32(real(beta)), beta != 0)
	case tensor.Float64:
		return linear(real(alpha), real(beta), beta != 0)
	case tensor.Complex64:
		return linearComplex[float32](alpha, beta)
	}
	return linearComplex[float64](alpha, beta)
}

func (r *ring[T]) finisher(add bool) ConvertFunc {
	return func(runs *Runs, terms []int, dst, src unsafe.Pointer) {
		for _, o := range runs.Outer {
			for _, h := range runs.Inner {
				out, sum := at[T](dst, o.Dst+h.Dst), *at[T](src, o.Src+h.Src)
				for _, term := range terms[1:] {
					sum = r.add(sum, *at[T](src, o.Src+h.Src+term))
				}
				if add {
					sum = r.add(sum, *out)
				}
				*out = sum
			}
		}
	}
}

func linear[T number](alpha, beta T, add bool) ConvertFunc {
	return func(runs *Runs, terms []int, dst, src unsafe.Pointer) {
		for _, o := range runs.Outer {
			for _, h := range runs.Inner {
				out, sum := at[T](dst, o.Dst+h.Dst), *at[T](src, o.Src+h.Src)
				for _, term := range terms[1:] {
					sum += *at[T](src, o.Src+h.Src+term)
				}
				if sum *= alpha; add {
					sum += beta * *out
				}
				*out = sum
			}
		}
	}
}

func linearComplex[F float](alpha, beta complex128) ConvertFunc {
	a, b := [2]F{F(real(alpha)), F(imag(alpha))}, [2]F{F(real(beta)), F(imag(beta))}
	return func(runs *Runs, terms []int, dst, src unsafe.Pointer) {
		for _, o := range runs.Outer {
			for _, h := range runs.Inner {
				out, first := at[[2]F](dst, o.Dst+h.Dst), at[[2]F](src, o.Src+h.Src)
				re, im := first[0], first[1]
				for _, term := range terms[1:] {
					z := at[[2]F](src, o.Src+h.Src+term)
					re, im = re+z[0], im+z[1]
				}
				if re, im = times(&a, re, im); beta != 0 {
					x, y := times(&b, out[0], out[1])
					re, im = re+x, im+y
				}
				out[0], out[1] = re, im
			}
		}
	}
}

// times keeps the parts apart if f is real, or an infinity in one would make the other NaN.
func times[F float](f *[2]F, re, im F) (F, F) {
	if f[1] == 0 {
		return f[0] * re, f[0] * im
	}
	return f[0]*re - f[1]*im, f[0]*im + f[1]*re
}

// Factor is a number as the kernels multiply by it: z*re plus, if it is not real, z with
// its parts exchanged times im. The assembly depends on the order of the fields.
type Factor struct {
	re, im  [16]byte
	complex bool
}

// NewFactor returns alpha for a floating dtype.
func NewFactor(alpha complex128, dtype tensor.DType) *Factor {
	f := &Factor{complex: imag(alpha) != 0}
	size, im := dtype.Real().Size(), imag(alpha)
	put := func(b []byte, x float64) {
		if size == 4 {
			binary.NativeEndian.PutUint32(b, math.Float32bits(float32(x)))
		} else {
			binary.NativeEndian.PutUint64(b, math.Float64bits(x))
		}
	}
	for i := 0; i < len(f.re); i += size {
		im = -im
		put(f.re[i:], real(alpha))
		put(f.im[i:], im)
	}
	return f
}
