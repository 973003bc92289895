package scaled

import (
	"slices"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/pool"
)

// maxRun is the most positions in a run. The buffers for one stay in the first-level cache.
const maxRun = 512

// offset is a position in each of three tensors.
type offset struct{ a, b, c int }

func (o offset) plus(x dotgeneral.Axis, n int) offset {
	return offset{o.a + n*x.A, o.b + n*x.B, o.c + n*x.C}
}

// nest cuts the positions of some loops into runs, which all follow one table.
type nest struct {
	runs  int
	table []offset
	// The first of outer counts pieces of the axis on which the table ends. Its last
	// piece has only short positions.
	outer []dotgeneral.Axis
	short int
}

func newNest(axes []dotgeneral.Axis) *nest {
	n := &nest{runs: 1, table: make([]offset, 1, min(int(count(axes)), maxRun))}
	for i, x := range axes {
		inner := len(n.table)
		piece := min(x.Size, maxRun/inner)
		for k := 1; k < piece; k++ {
			for _, o := range n.table[:inner] {
				n.table = append(n.table, o.plus(x, k))
			}
		}
		if piece < x.Size {
			pieces := dotgeneral.Axis{Size: (x.Size + piece - 1) / piece, A: piece * x.A, B: piece * x.B, C: piece * x.C}
			n.outer, n.short = slices.Concat([]dotgeneral.Axis{pieces}, axes[i+1:]), inner*(x.Size-(pieces.Size-1)*piece)
			n.runs = int(count(n.outer))
			break
		}
	}
	return n
}

// run returns the positions of run i, which are to be added to base.
func (n *nest) run(i int) (base offset, table []offset) {
	table = n.table
	for k, x := range n.outer {
		if k == 0 && i%x.Size == x.Size-1 {
			table = table[:n.short]
		}
		base, i = base.plus(x, i%x.Size), i/x.Size
	}
	return base, table
}

// eachRun visits all runs of the loops, on up to the given number of threads.
func eachRun(threads int, axes []dotgeneral.Axis, visit func(base offset, table []offset)) {
	if count(axes) == 0 {
		return
	}
	n := newNest(dotgeneral.Problem{Kept: axes}.Fuse().Kept)
	n.share(threads, count(axes), func(from, to int) {
		for i := from; i < to; i++ {
			visit(n.run(i))
		}
	})
}

// termsPerThread is the least work that is worth another thread.
const termsPerThread = 1 << 14

// share calls do on ranges of the runs, side by side if their number of terms is worth that.
func (n *nest) share(threads int, terms float64, do func(from, to int)) {
	tasks := int(min(float64(n.runs), float64(8*threads), 1+terms/termsPerThread))
	pool.Run(pool.Func(func(task int) { do(n.runs*task/tasks, n.runs*(task+1)/tasks) }), tasks, threads)
}

// count returns the number of positions of the loops.
func count(axes []dotgeneral.Axis) float64 {
	n := 1.0
	for _, x := range axes {
		n *= float64(x.Size)
	}
	return n
}

// loops returns the loops over a shape, for three tensors' strides. Nil strides are all 0.
func loops(shape, a, b, c []int) []dotgeneral.Axis {
	at := func(strides []int, i int) int {
		if strides == nil {
			return 0
		}
		return strides[i]
	}
	axes := make([]dotgeneral.Axis, len(shape))
	for i, size := range shape {
		axes[i] = dotgeneral.Axis{Size: size, A: at(a, i), B: at(b, i), C: at(c, i)}
	}
	return axes
}
