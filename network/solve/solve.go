// Package solve contracts a network that comes with its data: it simplifies it, plans it, refuses
// it if it is out of reach, and runs it. Packages circuit, infer and count take its [Options].
package solve

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/simplify"
	"github.com/tfx/tfx/tensor"
)

// Options say how a network is contracted. The zero value gives the defaults.
type Options struct {
	// NoSimplify leaves the network as it is given.
	NoSimplify bool
	// Einsum chooses the path, the slices and the back end, for the simplified network.
	Einsum einsum.Options
	// Job gives progress, checkpoints and ranks. It must not ask for a shard.
	Job einsum.Job

	// Simplified, if not nil, is called before planning. It may change the options for the
	// plan, or return an error, which ends the work.
	Simplified func(before, after network.Contraction, opts *einsum.Options) error
	// Planned, if not nil, is called with each plan that is about to run.
	Planned func(*einsum.Plan)

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Problem is a network that is ready to be planned. A copy can be given other tensors and options.
type Problem struct {
	Network simplify.Result
	Options Options
}

// New simplifies c in the semiring of opts.Einsum, unless opts says not to. For keepLabels, see
// [simplify.Options].
func New(ctx context.Context, c network.Contraction, keepLabels bool, opts Options) (p Problem, err error) {
	p = Problem{simplify.Result{Contraction: c}, opts}
	switch {
	case ctx == nil || c.Expr == nil || len(c.Tensors) == 0:
		err = fmt.Errorf("solve: %w: a context, and a contraction with its tensors, are needed", tensor.ErrNil)
	case opts.Job.Shards != 0:
		err = errors.New("solve: a shard gives no answer; use ranks, or an einsum.Job")
	case !opts.NoSimplify:
		p.Network, err = simplify.Network(ctx, c, simplify.Options{Semiring: opts.Einsum.Semiring, KeepLabels: keepLabels})
	}
	if err == nil && opts.Simplified != nil {
		err = opts.Simplified(c, p.Network.Contraction, &p.Options.Einsum)
	}
	return p, err
}

// Plan returns a plan that fits this machine's memory, or that of the checkpoint. The error
// matches einsum.ErrTooSlow, and gives the predicted time, if that is over a year.
func (p Problem) Plan(ctx context.Context) (*einsum.Plan, error) {
	if err := p.Network.Check(); err != nil {
		return nil, err
	}
	job := p.Options.Job
	plan, err := job.Plan(ctx, p.Network.Expr, einsum.Specs(p.Network.Tensors...), p.Options.Einsum)
	if _, absent := os.Stat(job.Checkpoint); err == nil && absent != nil && job.Ranks == nil {
		plan, err = job.Fit(ctx, plan, 0)
	}
	if err == nil && p.Options.Planned != nil {
		p.Options.Planned(plan)
	}
	return plan, err
}

// Run plans the problem and contracts it.
func (p Problem) Run(ctx context.Context) (*einsum.Outcome, error) {
	plan, err := p.Plan(ctx)
	if err != nil {
		return nil, err
	}
	return p.Options.Job.Run(ctx, plan, p.Network.Tensors...)
}

// Contract returns the value of a real or complex network as mantissa times 2^exponent, as
// [einsum.Plan.RunScaled] does. It is an error if an element is too small to share that exponent.
func Contract(ctx context.Context, c network.Contraction, opts Options) (mantissa *tensor.Tensor, exponent int, err error) {
	opts.Job.Scaled = true
	p, err := New(ctx, c, false, opts)
	if err != nil {
		return nil, 0, err
	}
	plan, err := p.Plan(ctx)
	if err != nil {
		return nil, 0, err
	}
	if mantissa, exponent, err = p.unscaled(ctx, plan); mantissa != nil || err != nil {
		return mantissa, exponent, err
	}
	outcome, err := p.Options.Job.Run(ctx, plan, p.Network.Tensors...)
	if err != nil {
		return nil, 0, err
	}
	if outcome.Underflow {
		return nil, 0, errors.New("solve: some of the results are too small beside the largest to share its exponent; ask for them separately")
	}
	return outcome.Value, outcome.Exponent, nil
}
