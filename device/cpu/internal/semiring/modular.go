package semiring

import (
	"math/bits"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/gett"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
)

// digitBits is the most bits that a signed digit of A and one of B have together. Their product
// is then at most 2^45, and a sum of as many as the side of a box at most 2^53, and so exact.
const digitBits = 47

// modular writes residues in so few digits that their products are exact in float64. It
// stacks the matrices of A's digits, sets those of B's side by side, and multiplies them at once.
type modular[T int32 | int64] struct {
	set     *kernel.Set
	p       uint64
	a, b    digits
	bias    uint64   // a multiple of p that makes any sum of products positive
	weights []weight // of each digit of A, for each of B
}

type digits struct{ count, bits int }

// weight is a residue w with floor(w*2^64/p), which spares a division in each product, as Shoup showed.
type weight struct{ w, quotient uint64 }

func newModular[T int32 | int64](set *kernel.Set, p uint64) *modular[T] {
	r, width := &modular[T]{set: set, p: p, bias: (1<<53/p + 1) * p}, bits.Len64(p-1)
	for count := 1; count <= 3; count++ {
		a := digits{count, ints.CeilDiv(width, count)}
		if a.bits >= digitBits {
			continue
		}
		b := digits{count: ints.CeilDiv(width, digitBits-a.bits)}
		if b.bits = ints.CeilDiv(width, b.count); r.a.count == 0 || a.count*b.count < r.a.count*r.b.count {
			r.a, r.b = a, b
		}
	}
	for v := range r.b.count {
		for u := range r.a.count {
			hi, lo := bits.Mul64(1<<(u*r.a.bits), 1<<(v*r.b.bits))
			w := bits.Rem64(hi, lo, p)
			quotient, _ := bits.Div64(w, 0, p)
			r.weights = append(r.weights, weight{w, quotient})
		}
	}
	return r
}

func (r *modular[T]) Sides() (m, n, k int) { return side / r.a.count, side / r.b.count, side }

func (r *modular[T]) Prepare(blk *kernel.Block) (gett.BoxFunc, int, int) {
	if min(len(blk.Rows), len(blk.Cols), 2*len(blk.Depth)) < 2+len(r.weights) {
		return nil, 0, 0
	}
	x := newBox(blk)
	m, n := x.m*r.a.count, x.n*r.b.count
	multiply, held := gett.Dense(r.set, dotgeneral.Ordinary, m, n, x.k)
	elements := m*x.k + x.k*n + m*n + x.m
	return x.each(func(a, b, c unsafe.Pointer, work floats, add bool) {
		left, right, products := work.take(m*x.k), work.take(x.k*n), work.take(m*n)
		sums := unsafe.Slice((*uint64)(address(work)), x.m)
		r.split(left, r.a, a, x.rowsA, x.depthA)
		r.split(right, r.b, b, x.depthB, x.colsB)
		multiply(address(left), address(right), address(products))
		for j, col := range x.colsC {
			if clear(sums); add {
				for i, row := range x.rowsC {
					sums[i] = kernel.Residue(*at[T](c, col+row), r.p)
				}
			}
			for d, w := range r.weights {
				r.include(sums, products[(j*len(r.weights)+d)*x.m:], w)
			}
			for i, row := range x.rowsC {
				*at[T](c, col+row) = T(sums[i])
			}
		}
	}, elements), 8 * elements, held + x.held()
}

// split gathers a matrix as residues about 0. Each column becomes one for each digit, the lowest first.
func (r *modular[T]) split(dst []float64, d digits, src unsafe.Pointer, rows, cols []int) {
	n, p, shift := len(rows), r.p, uint(d.bits)&63
	half := int64(1) << (shift - 1)
	for j, col := range cols {
		columns, from := dst[j*d.count*n:][:d.count*n], unsafe.Add(src, col)
		for i, row := range rows {
			v := int64(kernel.Residue(*at[T](from, row), p))
			v -= (int64(p/2) - v) >> 63 & int64(p)
			for ; i+n < len(columns); i += n {
				rest := (v + half) >> shift
				columns[i], v = float64(v-rest<<shift), rest
			}
			columns[i] = float64(v)
		}
	}
}

// include adds whole numbers times a weight to residues.
func (r *modular[T]) include(sums []uint64, products []float64, w weight) {
	p, bias := r.p, r.bias
	for i, product := range products[:len(sums)] {
		x := uint64(int64(product)) + bias
		q, _ := bits.Mul64(x, w.quotient)
		term := x*w.w - q*p
		sum := sums[i] + min(term, term-p)
		sums[i] = min(sum, sum-p)
	}
}
