package plan

import (
	"cmp"
	"math"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/tensor"
)

// maxSpan bounds a matrix's leading dimension times its columns. cuBLASLt 13.6, which
// cuBLAS calls, is reported to choose a kernel that fails from 2^31 on.
const maxSpan = math.MaxInt32

// maxPieces is more calls than a product of tensors that fit in a GPU is worth cutting into.
const maxPieces = 1 << 12

// piece returns the largest of the products into which g is cut, and their number.
func (p Planner) piece(g *dotgeneral.GEMM) (piece dotgeneral.GEMM, count float64) {
	piece = *g
	narrow := func(m *dotgeneral.Matrix, columns, transposed *int) {
		if m.Trans {
			columns = transposed
		}
		*columns = min(*columns, max(cmp.Or(p.Span, maxSpan)/m.LD, 1))
	}
	narrow(&g.A, &piece.K, &piece.M)
	narrow(&g.B, &piece.N, &piece.K)
	narrow(&g.C, &piece.N, nil)
	piece.M, piece.N, piece.K = even(g.M, piece.M), even(g.N, piece.N), even(g.K, piece.K)
	return piece, float64(ints.CeilDiv(g.M, piece.M)) * float64(ints.CeilDiv(g.N, piece.N)) * float64(ints.CeilDiv(g.K, piece.K))
}

// even returns a length, of at most limit, that cuts size into parts that are much alike
// and start as well aligned as the whole.
func even(size, limit int) int {
	const aligned = 16
	if size > limit && limit >= aligned {
		limit -= limit % aligned
		return ints.RoundUp(ints.CeilDiv(size, ints.CeilDiv(size, limit)), aligned)
	}
	return ints.CeilDiv(size, ints.CeilDiv(size, limit))
}

// calls adds the calls of cuBLAS that compute g, whose C, A and B are at the given places.
func (b *builder) calls(g *dotgeneral.GEMM, dtype tensor.DType, matrices []Place) {
	at := func(p Place, m *dotgeneral.Matrix, row, column int) Place {
		if m.Trans {
			row, column = column, row
		}
		return Place{p.Tensor, p.Offset + (row+column*m.LD)*dtype.Size()}
	}
	most, _ := b.piece(g)
	alpha, beta := b.problem.Factor(), b.problem.Beta
	if g.C.Temp > 0 {
		alpha, beta = 1, 0 // The copy from the temporary applies them.
	}
	for j := 0; j < g.N; j += most.N {
		for i := 0; i < g.M; i += most.M {
			for k := 0; k < g.K; k += most.K {
				piece := *g
				piece.M, piece.N, piece.K = min(most.M, g.M-i), min(most.N, g.N-j), min(most.K, g.K-k)
				b.Steps = append(b.Steps, Step{
					Tensors: []Place{at(matrices[0], &g.C, i, j), at(matrices[1], &g.A, i, k), at(matrices[2], &g.B, k, j)},
					GEMM:    &piece, DType: dtype, Alpha: alpha, Beta: 1,
				})
				if k == 0 {
					b.Steps[len(b.Steps)-1].Beta = beta
				}
			}
		}
	}
}
