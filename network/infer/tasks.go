package infer

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/network/internal/build"
	"github.com/tfx/tfx/network/solve"
)

// Log10Z returns the base-10 logarithm of the total weight of the assignments that agree with the
// evidence. For a Bayesian network that is the probability of the evidence. If the weight is 0,
// the error matches [ErrImpossible].
func (m Model) Log10Z(ctx context.Context, e Evidence, opts solve.Options) (float64, error) {
	c, err := m.Contraction(e)
	if err != nil {
		return 0, err
	}
	mantissa, exponent, err := solve.Contract(ctx, c, opts)
	if err != nil {
		return 0, err
	}
	z, err := build.Item[float64](mantissa)
	if err == nil && z == 0 {
		return math.Inf(-1), e.impossible()
	}
	return log10(z, exponent), err
}

func log10(mantissa float64, exponent int) float64 {
	return (math.Log2(mantissa) + float64(exponent)) * (math.Ln2 / math.Ln10)
}

// trace is [simplify.Result.Trace] for a variable, even if the problem was not simplified.
func (m Model) trace(p solve.Problem, v int) (label int, values []int) {
	if label, values = v, ints.Range(m.Sizes[v]); !p.Options.NoSimplify {
		label, values = p.Network.Trace(v)
	}
	if len(values) == 1 {
		label = -1
	}
	return label, values
}

// MAP returns an assignment of all the variables that has the largest weight among those that agree
// with the evidence, and the base-10 logarithm of that weight. If it is 0, the error matches
// [ErrImpossible]. The work is not an einsum.Job, so it reports no progress, and it is an error
// to ask for a checkpoint or ranks.
func (m Model) MAP(ctx context.Context, e Evidence, opts solve.Options) (assignment []int, log10Max float64, err error) {
	if opts.Job.Checkpoint != "" || opts.Job.Ranks != nil {
		return nil, 0, errors.New("the search for a best assignment takes no checkpoint or ranks")
	}
	c, err := m.contraction(e, math.Log10)
	if err != nil {
		return nil, 0, err
	}
	opts.Einsum.Semiring = dotgeneral.MaxPlus
	p, err := solve.New(ctx, c, true, opts)
	if err != nil {
		return nil, 0, err
	}
	plan, err := p.Plan(ctx)
	if err != nil {
		return nil, 0, err
	}
	operands := slices.Clone(p.Network.Tensors)
	if memory, ok := p.Options.Einsum.Backend.(device.Memory); ok {
		for i, t := range operands {
			if operands[i], err = device.Upload(memory, t); err != nil {
				return nil, 0, err
			}
			defer operands[i].Free() //nolint:errcheck // the answer does not depend on it
		}
	}
	best, err := plan.Assignment(ctx, operands...)
	if err != nil {
		return nil, 0, err
	}
	chosen := map[int]int{}
	for i, label := range plan.Labels() {
		chosen[label] = best[i]
	}
	assignment = make([]int, len(m.Sizes))
	for v := range assignment {
		label, values := m.trace(p, v)
		assignment[v] = values[chosen[label]]
	}
	if log10Max = m.log10Weight(assignment, e); math.IsInf(log10Max, -1) {
		return nil, log10Max, e.impossible()
	}
	return assignment, log10Max, nil
}

func (m Model) log10Weight(assignment []int, e Evidence) (sum float64) {
	for v, value := range e {
		if assignment[v] != value {
			return math.Inf(-1)
		}
	}
	for _, f := range m.Factors {
		entry := 0
		for _, v := range f.Scope {
			entry = entry*m.Sizes[v] + assignment[v]
		}
		sum += math.Log10(f.Table[entry])
	}
	return sum
}
