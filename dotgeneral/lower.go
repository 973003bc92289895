package dotgeneral

import "slices"

// GEMM is a Problem as a strided batch of column-major matrix products,
//
//	C[h] = op(A[h]) * op(B[h]),  0 <= h < Batch
//
// with op(A) of M by K, op(B) of K by N and C of M by N, in the terms of BLAS
// and cuBLAS.
type GEMM struct {
	M, N, K, Batch int
	A, B, C        Matrix
	// Swapped says that A is the Problem's B, and B its A. That is how a
	// row-major result is written without a copy.
	Swapped bool

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Matrix is one tensor of a GEMM.
type Matrix struct {
	// Trans says that the matrix is stored transposed, and Conj that it is to
	// be conjugated too. Conj implies Trans, and C has neither.
	Trans, Conj bool
	// LD is the leading dimension and Stride the step between batch entries.
	LD, Stride int
	// Temp is 0 where the tensor is used in place. Otherwise the matrices are
	// a temporary of Temp elements, which Copy fills from A or B before the
	// products, or empties into C after them. Copy's axes have the source's
	// strides in A and the destination's in C.
	Temp int
	Copy []Axis
}

// Lower returns the matrix products for a Problem with no axis of size 0. Of
// the orders in which it can flatten the axes, it takes the one that copies least.
// copyA and copyB ask for a temporary whatever the strides, as an operand of
// another dtype needs. The Semiring, Alpha and Beta are left to the caller.
func (p Problem) Lower(copyA, copyB bool) GEMM {
	p = p.Fuse()
	var best GEMM
	for _, swapped := range []bool{false, true} {
		if swapped {
			p, copyA, copyB = p.Swap(), copyB, copyA
		}
		batch, rows, cols := p.Groups()
		// A group that is one axis in every tensor has been fused, so it is enough
		// to try the order of each tensor that holds it.
		for _, h := range orders(batch, strideC, strideA, strideB) {
			for _, m := range orders(rows, strideC, strideA) {
				for _, n := range orders(cols, strideC, strideB) {
					for _, k := range orders(p.Summed, strideA, strideB) {
						g := GEMM{
							M: Count(m), N: Count(n), K: Count(k), Batch: Count(h), Swapped: swapped,
							A: operand(m, k, h, strideA, p.ConjA, copyA),
							B: operand(k, n, h, strideB, p.ConjB, copyB),
							C: result(m, n, h),
						}
						if best.Batch == 0 || g.copied() < best.copied() {
							best = g
						}
					}
				}
			}
		}
	}
	return best
}

func (g GEMM) copied() int { return g.A.Temp + g.B.Temp + g.C.Temp }

func strideA(x Axis) int { return x.A }
func strideB(x Axis) int { return x.B }
func strideC(x Axis) int { return x.C }

func orders(axes []Axis, strides ...func(Axis) int) [][]Axis {
	if len(axes) < 2 {
		return [][]Axis{axes}
	}
	var all [][]Axis
	for _, stride := range strides {
		all = append(all, slices.SortedStableFunc(slices.Values(axes), func(x, y Axis) int { return stride(x) - stride(y) }))
	}
	return all
}

// flatten returns the one stride that steps through axes, if there is one.
// With no axes any stride does, and it returns free.
func flatten(axes []Axis, stride func(Axis) int, free int) (int, bool) {
	if len(axes) == 0 {
		return free, true
	}
	for i, x := range axes[1:] {
		if stride(x) != stride(axes[i])*axes[i].Size {
			return 0, false
		}
	}
	return stride(axes[0]), stride(axes[0]) > 0
}

// inPlace describes a tensor as column-major matrices, if its strides allow.
func inPlace(rows, cols, batch []Axis, stride func(Axis) int) (Matrix, bool) {
	step, flatRows := flatten(rows, stride, 1)
	ld, flatCols := flatten(cols, stride, Count(rows))
	next, flatBatch := flatten(batch, stride, 0)
	return Matrix{LD: ld, Stride: next}, flatRows && flatCols && flatBatch && step == 1 && ld >= Count(rows)
}

// compact describes a temporary of column-major matrices, and the copy into it.
func compact(rows, cols, batch []Axis, stride func(Axis) int) Matrix {
	m := Matrix{LD: Count(rows), Stride: Count(rows) * Count(cols), Temp: 1}
	for _, x := range slices.Concat(rows, cols, batch) {
		m.Copy = append(m.Copy, Axis{Size: x.Size, A: stride(x), C: m.Temp})
		m.Temp *= x.Size
	}
	return m
}

func operand(rows, cols, batch []Axis, stride func(Axis) int, conj, mustCopy bool) Matrix {
	// BLAS conjugates only what it also transposes.
	if m, ok := inPlace(rows, cols, batch, stride); ok && !conj && !mustCopy {
		return m
	}
	m, ok := inPlace(cols, rows, batch, stride)
	if !ok || mustCopy {
		if !conj {
			return compact(rows, cols, batch, stride)
		}
		m = compact(cols, rows, batch, stride)
	}
	m.Trans, m.Conj = true, conj
	return m
}

func result(rows, cols, batch []Axis) Matrix {
	m, ok := inPlace(rows, cols, batch, strideC)
	if !ok {
		m = compact(rows, cols, batch, strideC)
		for i, x := range m.Copy {
			m.Copy[i].A, m.Copy[i].C = x.C, x.A
		}
	}
	return m
}
