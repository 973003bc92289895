package cpu

import (
	"context"
	"unsafe"

	"gonum.org/v1/gonum/blas"

	"github.com/tfx/tfx/device/cpu/internal/gett"
	"github.com/tfx/tfx/device/cpu/internal/permute"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/meter"
	"github.com/tfx/tfx/internal/base/scratch"
	"github.com/tfx/tfx/tensor"
)

// BLAS is the matrix products of gonum's row-major BLAS interface. Both
// gonum.Implementation and netlib.Implementation provide them.
type BLAS interface {
	Sgemm(tA, tB blas.Transpose, m, n, k int, alpha float32, a []float32, lda int, b []float32, ldb int, beta float32, c []float32, ldc int)
	Dgemm(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int)
	Cgemm(tA, tB blas.Transpose, m, n, k int, alpha complex64, a []complex64, lda int, b []complex64, ldb int, beta complex64, c []complex64, ldc int)
	Zgemm(tA, tB blas.Transpose, m, n, k int, alpha complex128, a []complex128, lda int, b []complex128, ldb int, beta complex128, c []complex128, ldc int)
}

// maxCall is the most real multiply-adds in one call of a BLAS, which cannot be cancelled.
const maxCall = 1 << 30

// gemmFunc computes one product of a batch, or adds it to c.
type gemmFunc func(impl BLAS, g *dotgeneral.GEMM, c, a, b unsafe.Pointer, add bool)

var gemms = map[tensor.DType]gemmFunc{
	tensor.Float32:    columnMajor(BLAS.Sgemm),
	tensor.Float64:    columnMajor(BLAS.Dgemm),
	tensor.Complex64:  columnMajor(BLAS.Cgemm),
	tensor.Complex128: columnMajor(BLAS.Zgemm),
}

// columnMajor adapts a row-major GEMM, which sees the transpose of each matrix
// and so must multiply them in the other order.
func columnMajor[T float32 | float64 | complex64 | complex128](
	gemm func(BLAS, blas.Transpose, blas.Transpose, int, int, int, T, []T, int, []T, int, T, []T, int),
) gemmFunc {
	view := func(p unsafe.Pointer, m *dotgeneral.Matrix, rows, cols int) ([]T, blas.Transpose) {
		op := blas.NoTrans
		if m.Trans {
			rows, cols, op = cols, rows, blas.Trans
		}
		if m.Conj {
			op = blas.ConjTrans
		}
		return unsafe.Slice((*T)(p), (cols-1)*m.LD+rows), op
	}
	return func(impl BLAS, g *dotgeneral.GEMM, c, a, b unsafe.Pointer, add bool) {
		var beta T
		if add {
			beta = 1
		}
		x, opX := view(a, &g.A, g.M, g.K)
		y, opY := view(b, &g.B, g.K, g.N)
		z, _ := view(c, &g.C, g.M, g.N)
		gemm(impl, opY, opX, g.N, g.M, g.K, 1, y, g.B.LD, x, g.A.LD, beta, z, g.C.LD)
	}
}

// lowered is a contraction as copies and calls of a BLAS.
type lowered struct {
	dotgeneral.GEMM
	impl      BLAS
	dtype     tensor.DType
	threads   int
	builtIn   *gett.Plan       // for operands that a BLAS may get wrong
	copies    [3]*permute.Copy // for A, B and C, or nil
	offsets   [3]int           // of their temporaries in the workspace
	workspace int
}

func (b *Backend) newLowered(p dotgeneral.Problem, dst, left, right tensor.DType) *lowered {
	l := &lowered{GEMM: p.Lower(left != dst, right != dst), impl: b.blas, dtype: dst, threads: b.threads, builtIn: b.dot(p, dst, left, right)}
	if l.Swapped {
		left, right = right, left
	}
	for t, m := range [3]dotgeneral.Matrix{l.A, l.B, l.C} {
		if m.Temp > 0 {
			l.copies[t] = b.copy(m.Copy, dst, [3]tensor.DType{left, right, dst}[t])
			l.offsets[t] = l.workspace
			l.workspace += scratch.RoundUp(m.Temp * dst.Size())
		}
	}
	return l
}

func (l *lowered) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	a, b := operands[0], operands[1]
	buffer, err := scratch.Get(l.workspace + 1)
	if err != nil {
		return err
	}
	defer scratch.Put(buffer)
	if l.Swapped {
		a, b = b, a
	}
	tensors := [3]unsafe.Pointer{a, b, dst}
	matrices := tensors
	for t, move := range l.copies {
		if move == nil {
			continue
		}
		matrices[t] = unsafe.Add(buffer.Data, l.offsets[t])
		if t < 2 {
			if err := move.Run(ctx, matrices[t], tensors[t:t+1]); err != nil {
				return err
			}
		}
	}
	if l.mayLoseNaN(matrices[0], matrices[1]) {
		return l.builtIn.Run(ctx, dst, operands)
	}
	if isGonum(l.impl) {
		l.inTiles(ctx, matrices)
	} else {
		for h := 0; h < l.Batch && ctx.Err() == nil; h++ {
			l.multiply(ctx, &l.GEMM, l.at(matrices[2], &l.C, h, 0, 0), l.at(matrices[0], &l.A, h, 0, 0), l.at(matrices[1], &l.B, h, 0, 0), false)
		}
	}
	if move := l.copies[2]; move != nil {
		return move.Run(ctx, dst, matrices[2:])
	}
	return ctx.Err()
}

// multiply halves the longest side of a product until one call may do it.
func (l *lowered) multiply(ctx context.Context, g *dotgeneral.GEMM, c, a, b unsafe.Pointer, add bool) {
	work, most := float64(g.M)*float64(g.N)*float64(g.K), float64(maxCall)
	if l.dtype.IsComplex() {
		most /= 4
	}
	if work <= most {
		gemms[l.dtype](l.impl, g, c, a, b, add)
		if count := meter.From(ctx); count != nil {
			count.Add(int64(work))
		}
		return
	}
	first, second := *g, *g
	var m, n, k int // where the second half starts
	switch max(g.M, g.N, g.K) {
	case g.N:
		n, first.N = g.N/2, g.N/2
	case g.M:
		m, first.M = g.M/2, g.M/2
	default:
		k, first.K = g.K/2, g.K/2
	}
	second.M, second.N, second.K = g.M-m, g.N-n, g.K-k
	if l.multiply(ctx, &first, c, a, b, add); ctx.Err() == nil {
		l.multiply(ctx, &second, l.at(c, &g.C, 0, m, n), l.at(a, &g.A, 0, m, k), l.at(b, &g.B, 0, k, n), add || k > 0)
	}
}

// at returns the address of an element in matrix h of the batch at p.
func (l *lowered) at(p unsafe.Pointer, m *dotgeneral.Matrix, h, row, col int) unsafe.Pointer {
	if m.Trans {
		row, col = col, row
	}
	return unsafe.Add(p, (h*m.Stride+row+col*m.LD)*l.dtype.Size())
}

func (l *lowered) Memory() (held, workspace int) {
	held, workspace = l.builtIn.Memory()
	for _, move := range l.copies {
		if move != nil {
			tables, _ := move.Memory()
			held += tables
		}
	}
	return held, workspace + l.workspace
}
