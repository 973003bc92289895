package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// Route is a way to compute a contraction.
type Route int

// The routes. Direct and Tiled also choose between the kernels for elementwise work.
const (
	Fastest Route = iota // by the estimates in cost.go
	Direct               // one sum for each result, straight from memory
	Tiled                // product.cu
	BLAS                 // cuBLAS, with copies where the strides demand
)

// smallWork is a number of multiplications that takes less time than a launch.
const smallWork = 1 << 18

// contraction is a Problem with no empty axis, and its dtypes.
type contraction struct {
	dotgeneral.Problem
	dtypes [3]tensor.DType // of C, A and B
}

// way is a route's plan for a contraction.
type way struct {
	cycles float64
	add    func(*builder)
}

var impossible = way{cycles: math.Inf(1)}

// Dot plans device.Backend's Dot.
func (p Planner) Dot(problem dotgeneral.Problem, dst, left, right tensor.DType) (*Plan, error) {
	if err := check(problem, dst, left, right); err != nil {
		return nil, err
	}
	problem.ConjA, problem.ConjB = problem.ConjA && left.IsComplex(), problem.ConjB && right.IsComplex()
	c := contraction{problem.Fuse(), [3]tensor.DType{dst, left, right}}
	b := &builder{Planner: p, problem: problem}
	p.choose(c)(b)
	return b.finish()
}

func (p Planner) choose(c contraction) func(*builder) {
	best := impossible
	switch work := float64(dotgeneral.Count(c.Kept)) * float64(dotgeneral.Count(c.Summed)); {
	case work == 0:
	case p.Route == Tiled:
		best = p.tiled(c)
	case p.Route == BLAS:
		best = p.blas(c)
	// With nothing to sum, one pass over memory cannot be beaten.
	case p.Route == Fastest && work > smallWork && len(c.Summed) > 0:
		ways := []way{{p.directCycles(c), c.direct}, p.tiled(c), p.blas(c)}
		if c.Semiring == dotgeneral.LogSumExp {
			ways = ways[:1] // whose sums are trees, and so round less
		}
		best = slices.MinFunc(ways, func(x, y way) int { return cmp.Compare(x.cycles, y.cycles) })
	}
	if best.add == nil {
		return c.direct
	}
	return best.add
}

func (c contraction) expression() expression {
	return productOf(c.dtypes[0], c.dtypes[1:], c.ConjA, c.ConjB)
}

func (c contraction) direct(b *builder) {
	b.evaluate(c.expression(), device.Add, nestOf(c.Kept, 2), nestOf(c.Summed, 2), places(2))
}

// swapped returns the contraction with its operands exchanged, and their places.
func (c contraction) swapped() (contraction, []Place) {
	return contraction{c.Swap(), [3]tensor.DType{c.dtypes[0], c.dtypes[2], c.dtypes[1]}}, []Place{{Tensor: 0}, {Tensor: 2}, {Tensor: 1}}
}
