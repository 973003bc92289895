package linalg

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// An eigensolver is the options of Lanczos or of Arnoldi.
type eigensolver interface {
	find(ctx context.Context, a Operator, start value) (eigensystem, error)
}

// eigensystem is what the derivatives of eigenpairs need.
type eigensystem struct {
	values, vectors []value
	// side is as large as the operator, and points from the values towards the rest of its spectrum.
	side      complex128
	tolerance float64
	// tied marks the values whose place in the order is not clear, although they are not degenerate.
	tied []bool
}

// differentiable puts the outputs of ops in place of the pairs.
func (s eigensystem) differentiable(solver eigensolver, a Operator, start value) error {
	c, captured, err := closureOf(a, start)
	for i := 0; i < len(s.values) && err == nil; i++ {
		op := eigenpair{
			closure: c, solver: solver, index: i, valueType: s.values[i].DType(), vectorType: s.vectors[i].DType(),
			side: cmp.Or(s.side, 1), tolerance: s.tolerance, tied: s.tied != nil && s.tied[i],
		}
		var out []value
		if out, err = backstage.Attach(op, slices.Concat([]value{start}, captured), backstage.Data(s.values[i]), backstage.Data(s.vectors[i])); err == nil {
			s.values[i], s.vectors[i] = out[0], out[1]
		}
	}
	return err
}

// eigenpair is the op that gives one eigenvalue and its vector. Its inputs are the start and
// what the operator captures.
type eigenpair struct {
	closure
	solver                eigensolver
	index                 int
	valueType, vectorType tensor.DType
	side                  complex128
	tolerance             float64
	tied                  bool
}

func (eigenpair) Name() string { return "eigenpair" }

func (op eigenpair) Attrs() []graph.Attr {
	return []graph.Attr{
		{Name: "operator", Value: op.body},
		{Name: "solver", Value: fmt.Sprintf("%#v", op.solver)},
		{Name: "index", Value: op.index},
		{Name: "dtype", Value: op.vectorType},
	}
}

func (op eigenpair) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if _, err := op.body.Infer(in); err != nil {
		return nil, err
	}
	return []graph.Meta{{DType: op.valueType}, {DType: op.vectorType, Extents: in[0].Extents}}, nil
}

// Eval serves a transform that needs the pair at other arguments.
func (op eigenpair) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	s, err := op.solver.find(ctx, op.compiled(ctx, backend, in[1:]), graph.Eager(backend, in[0]))
	if err != nil {
		return nil, err
	}
	eigenvalue, vector := s.values[op.index].Convert(op.valueType), s.vectors[op.index].Convert(op.vectorType)
	return []*tensor.Tensor{backstage.Data(eigenvalue), backstage.Data(vector)}, cmp.Or(eigenvalue.Err(), vector.Err())
}

func (op eigenpair) JVP(in, out, tangents []value) ([]value, error) {
	return op.push(in, out, tangents, false)
}

// Probe implements transform.Prober. A change that splits a multiplet couples the vector to
// the rest of it, and the system for its tangent then has no solution.
func (op eigenpair) Probe(in, out, tangents []value) ([]value, error) {
	results, err := op.push(in, out, tangents, true)
	if err != nil {
		return nil, err
	}
	return []value{results[0].Add(results[1].Scale(0).Sum().Real()), results[1]}, nil
}

// Regular implements transform.Fragile. A Krylov space shows one vector of each multiplet,
// so only a probe can tell.
func (eigenpair) Regular(_, _ []value) bool { return false }

// push solves (A − λ)dv − v·dλ = −dA·v with ⟨v, dv⟩ = 0. Both follow from the solution y of
// (A − λ + side·vvᴴ)y = −dA·v, whose operator is regular if λ is simple.
func (op eigenpair) push(in, out, tangents []value, probe bool) ([]value, error) {
	if op.tied {
		return nil, fmt.Errorf("%w: another eigenvalue is as large as this one, so any change may swap them", transform.ErrNoDerivative)
	}
	eigenvalue, v := out[0], out[1]
	a := op.over(in[1:]).extended(in[0].DType())
	pull := op.change(in[1:], tangents[1:]).extended(in[0].DType())(v)
	side := scalar(op.side, v.DType())
	// The error of v is about its residual over the gap.
	how := inversion{tolerance: op.tolerance, tangent: true, most: 0.01 / op.tolerance / taxicab(op.side), probe: probe}
	y := how.solve(func(y value) value { return a(y).Sub(y.Mul(eigenvalue)).Add(v.Mul(inner(v, y).Mul(side))) }, pull.Neg())
	along := inner(v, y)
	results := []value{along.Mul(side).Neg(), y.Sub(v.Mul(along))}
	if _, hermitian := op.solver.(LanczosOptions); hermitian {
		// This spares the gradient of a value its solve.
		results[0] = inner(v, pull).Real()
	}
	return results, opkit.Failure(results)
}

func (op eigenpair) Batch(in []value, batched []bool) ([]value, error) {
	return inTurn(op, in, batched)
}

// extended returns an operator on the given dtype as one that takes complex vectors too.
func (a Operator) extended(dtype tensor.DType) Operator {
	return func(v value) value {
		if v.DType() == dtype {
			return a(v)
		}
		return a(v.Real()).Add(a(v.Imag()).ScaleComplex(1i))
	}
}

func inner(v, w value) value { return conjugate(v).Mul(w).Sum() }

// scalar returns z in a dtype, which drops its imaginary part if that is real.
func scalar(z complex128, dtype tensor.DType) value {
	return columnsOf([]complex128{z}, 1).Reshape().Cast(dtype)
}
