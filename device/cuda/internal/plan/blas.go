package plan

import (
	"slices"

	"github.com/tfx/tfx/device/cuda/internal/driver"
	"github.com/tfx/tfx/dotgeneral"
)

// blas returns the best lowering to cuBLAS.
func (p Planner) blas(c contraction) way {
	best := impossible
	// With an alpha of 0, cuBLAS does not read the operands, and so would lose a NaN.
	if !c.dtypes[0].Real().IsFloat() || c.Semiring != dotgeneral.Ordinary || c.Factor() == 0 {
		return best
	}
	for _, g := range c.lowerings() {
		// A plan may be begun again, so only its last step can add to the result.
		if _, count := p.piece(&g); count > maxPieces || !driver.Fits(&g) || count > 1 && c.Beta != 0 && g.C.Temp == 0 {
			continue
		}
		if cycles := p.blasCycles(&g, c.dtypes[0]); cycles < best.cycles {
			best = way{cycles, func(b *builder) { b.gemm(c, &g) }}
		}
	}
	return best
}

// lowerings returns the plain lowering, and those that spare a copy by making the
// batch of an axis that one operand lacks, and so steps along by 0.
func (c contraction) lowerings() []dotgeneral.GEMM {
	castA, castB := c.dtypes[1] != c.dtypes[0], c.dtypes[2] != c.dtypes[0]
	plain := c.Lower(castA, castB)
	all := []dotgeneral.GEMM{plain}
	if plain.Batch > 1 || plain.A.Temp+plain.B.Temp+plain.C.Temp == 0 || len(c.Kept) > 4 {
		return all
	}
	for i, x := range c.Kept {
		rest := c.Problem
		rest.Kept = slices.Delete(slices.Clone(c.Kept), i, i+1)
		g := rest.Lower(castA, castB)
		if g.Swapped {
			x.A, x.B = x.B, x.A
		}
		// A temporary holds one matrix, so it must be the same throughout the batch.
		usable := func(m dotgeneral.Matrix, step int) bool { return step == 0 || step > 0 && m.Temp == 0 }
		if usable(g.A, x.A) && usable(g.B, x.B) && usable(g.C, x.C) {
			g.Batch, g.A.Stride, g.B.Stride, g.C.Stride = x.Size, x.A, x.B, x.C
			all = append(all, g)
		}
	}
	return all
}

func (b *builder) gemm(c contraction, g *dotgeneral.GEMM) {
	tensors := places(2)
	if g.Swapped {
		c, tensors = c.swapped()
	}
	dtype, matrices := c.dtypes[0], slices.Clone(tensors)
	for t, m := range []*dotgeneral.Matrix{&g.C, &g.A, &g.B} {
		if m.Temp == 0 {
			continue
		}
		if matrices[t] = b.reserve(m.Temp, dtype); t > 0 {
			b.elementwise(productOf(dtype, c.dtypes[t:t+1]), nestOf(m.Copy, 1), []Place{matrices[t], tensors[t]})
		}
	}
	b.calls(g, dtype, matrices)
	if g.C.Temp > 0 {
		b.elementwise(copyOf(dtype), nestOf(g.C.Copy, 1), []Place{tensors[0], matrices[0]})
	}
}
