package einsum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/einsum/internal/job"
	"github.com/tfx/tfx/internal/base/atomicfile"
	"github.com/tfx/tfx/tensor"
)

// Job is a way to run a long contraction: with reports of progress, with checkpoints,
// as a shard of a job array, or on several ranks. These all combine. A job in one
// process gives the bits of [Plan.Run], however often it is resumed.
type Job struct {
	// Scaled asks for a mantissa and an exponent, as from [Plan.RunScaled].
	Scaled bool
	// Cotangent, if not nil, asks for the gradients of Re<Cotangent, result>. It has the
	// result's dtype and shape: for the gradients of a scalar, it is 1.
	Cotangent *tensor.Tensor

	// Progress, if not nil, is called on Run's goroutine when the slices begin, when
	// they end, and five times a second in between, except while a checkpoint is written.
	Progress func(Progress)

	// Checkpoint, if not empty, names a file in which the plan, the finished slices and
	// their sum are saved: at the start, at intervals, when the context ends, and at
	// the end. If it exists, the job goes on from there. With other numbers of threads
	// or ranks, the result then differs by rounding.
	//
	// Run locks the file, as does Plan while it searches, and they fail if another run has it.
	// A save that fails is an error at the start and when the context ends. At any other
	// time the work is worth more: the job goes on, and tells SaveFailed.
	Checkpoint string
	// SaveFailed is called on Run's goroutine when saves of the checkpoint begin to fail, and
	// when the last one does. If it is nil, rank 0 prints the error with package log.
	SaveFailed func(error)
	// Interval is the time between checkpoints. The default is a minute, or a hundred
	// times what the last one took if that is more.
	Interval time.Duration
	// SaveOn, if not nil, has the checkpoint saved whenever it delivers on any rank, and
	// the job goes on. Give it to [os/signal.Notify] for a scheduler's warning, such as SIGUSR1.
	SaveOn <-chan os.Signal

	// Shard and Shards, if the latter is not 0, ask for a share of the slices, for
	// [Outcome.SaveShard] and [Merge]. Shard runs from 0 to Shards-1, or from 1 to Shards.
	Shard, Shards int

	// Ranks, if not nil, are the processes that share the slices. All must make the same
	// calls of Plan and Run, which return the same to all, or fail on all.
	Ranks Ranks

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Ranks is a group of processes, such as the World of package network/mpi. A Job
// calls it from one goroutine, with messages of up to 4 MiB. A failure to send or
// receive leaves the other ranks waiting, so the caller must end them.
type Ranks interface {
	// Rank returns the number of this process, from 0 to Size()-1.
	Rank() int
	// Size returns the number of processes.
	Size() int
	// Send does not keep the message. It may wait until that is received.
	Send(to int, message []byte) error
	// Receive waits for the next message from a rank.
	Receive(from int) ([]byte, error)
}

// Progress is how far a [Job] has come, over all its ranks.
type Progress struct {
	// Done and Slices count slices, including those from a checkpoint. A plan that is
	// not sliced has one.
	Done, Slices int
	// Fraction runs from 0 to 1. On the CPU it advances within a slice and within a step.
	Fraction float64
	// Rate is the multiply-adds a second in this run, and Left the time to go at that
	// rate. Both are 0 until something has been done.
	Rate float64
	Left time.Duration

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Outcome is what a [Job] or [Merge] gives. Its tensors are on the host.
type Outcome struct {
	// Value is the result. A shard's is the sum of its own slices.
	Value *tensor.Tensor
	// Gradients, if they were asked for, has one for each real or complex operand, and
	// nil for any other.
	Gradients []*tensor.Tensor
	// If Scaled, the value and the gradients are all to be multiplied by 2^Exponent. That
	// is the value's exponent, unless another keeps more of the gradients in range. If none
	// can hold the largest element of each, the job fails, except that a shard only lacks
	// its Gradients here: its file has them.
	Scaled   bool
	Exponent int
	// Unsaved, if not nil, is why the outcome could not be saved in the checkpoint, which
	// is as the save before left it.
	Unsaved error

	shard *job.Result
}

func newOutcome(r *job.Result) (*Outcome, error) {
	value, gradients, exponent, err := r.Tensors()
	if err != nil {
		return nil, err
	}
	o := &Outcome{Value: value, Gradients: gradients, Scaled: r.Scaled, Exponent: int(exponent)}
	if r.Shards > 0 {
		o.shard = r
	}
	return o, nil
}

// SaveShard writes the outcome of a shard, which must not have been changed, to a file
// for [Merge]. An existing file is replaced whole or not at all.
func (o *Outcome) SaveShard(ctx context.Context, path string) error {
	if o == nil || o.shard == nil {
		return errors.New("einsum: the outcome is not that of a shard")
	}
	return atomicfile.Write(ctx, path, o.shard.Write)
}

// Merge adds up the files of all shards of a job, which may be given in any order. The
// checkpoint of a finished shard will do as its file. The error matches [ErrJobFile],
// and names each shard that is missing, repeated, damaged or from another job.
func Merge(ctx context.Context, files ...string) (*Outcome, error) {
	r, err := job.Merge(ctx, files)
	if err != nil {
		return nil, err
	}
	return newOutcome(r)
}

// Run contracts operands, which may be on the host or on the plan's device. If the
// context ends on any rank, all save the checkpoint and return its error.
//
// A job with a checkpoint, shards or ranks keeps to its plan: if that needs more memory
// than there is, it fails. Any other follows the plan from [Job.Fit], and if its gradients
// need more than was estimated, it begins again with more slices.
func (j Job) Run(ctx context.Context, p *Plan, operands ...*tensor.Tensor) (*Outcome, error) {
	if j.Cotangent != nil && !j.pinned() && p.checkSpecs(operands) == nil {
		var err error
		if p, err = j.Fit(ctx, p, 0); err != nil {
			return nil, err
		}
	}
	return j.run(ctx, p, operands)
}

func (j Job) run(ctx context.Context, p *Plan, operands []*tensor.Tensor) (*Outcome, error) {
	run := &job.Job{Group: job.NewGroup(j.Ranks), Checkpoint: j.Checkpoint, Interval: j.Interval, SaveOn: j.SaveOn}
	var held holdings
	defer held.free()
	err := j.prepare(ctx, run, p, operands, &held)
	if err != nil && !j.pinned() {
		if p, err = p.shrink(ctx, err, 0); err == nil {
			held.free()
			return j.run(ctx, p, operands)
		}
	}
	if err := run.Group.Agree(err); err != nil {
		return nil, err
	}
	run.Report, run.Warn = j.reporter(run), j.warner(run.Group)
	r, err := run.Run(ctx)
	if q := j.retry(ctx, p, err); q != nil {
		held.free()
		return j.run(ctx, q, operands)
	}
	if err != nil {
		return nil, err
	}
	if run.Unsaved != nil {
		run.Warn(run.Unsaved)
	}
	o, err := newOutcome(r)
	if err == nil {
		o.Unsaved = run.Unsaved
	}
	return o, err
}

func (j Job) warner(g *job.Group) func(error) {
	if j.SaveFailed != nil {
		return j.SaveFailed
	}
	return func(err error) {
		if g.Rank == 0 {
			log.Printf("%v; the job goes on", err)
		}
	}
}

// pinned reports whether other runs depend on how this one slices.
func (j Job) pinned() bool { return j.Checkpoint != "" || j.Shards > 0 || j.Ranks != nil }

func (j Job) check() error {
	switch {
	case j.Shard < 0 || j.Shard > j.Shards || j.Shards > job.MaxShards:
		return fmt.Errorf("einsum: there is no shard %d/%d: it must be I/N, with I from 0 to N, and N from 1 to %d", j.Shard, j.Shards, job.MaxShards)
	case j.Interval < 0:
		return fmt.Errorf("einsum: the interval between checkpoints is %v", j.Interval)
	}
	return nil
}

// holdings is what a run gives back at its end.
type holdings []func()

func (h *holdings) free() {
	for _, free := range *h {
		free()
	}
	*h = nil
}

// upload returns t where the plan's kernels work.
func (h *holdings) upload(p *Plan, t *tensor.Tensor) (*tensor.Tensor, error) {
	there, err := device.Upload(p.backend, t)
	if err == nil && there != t {
		*h = append(*h, func() { _ = there.Free() }) // A device that cannot free fails its next call too.
	}
	return there, err
}

// prepare gives run its header and its work.
func (j Job) prepare(ctx context.Context, run *job.Job, p *Plan, operands []*tensor.Tensor, held *holdings) (err error) {
	if err := cmp.Or(j.check(), p.checkSpecs(operands)); err != nil {
		return err
	}
	result := p.schedule.result
	if j.Scaled {
		err = p.checkScalable()
	}
	if j.pinned() && result.DType.IsUserDefined() {
		err = fmt.Errorf("%w: %v is user-defined, and cannot be saved or sent", ErrOperand, result.DType)
	}
	if j.Cotangent != nil && !fits(j.Cotangent, &result) {
		err = fmt.Errorf("%w: the cotangent is %v, but the result is %v", ErrOperand, j.Cotangent.Spec(), result)
	}
	if err := cmp.Or(err, p.refusalAmong(float64(run.Group.Size)*float64(max(j.Shards, 1)))); err != nil {
		return err
	}
	run.Header = job.Header{Outputs: []job.Output{job.NewOutput(result, 0)}, Units: 1, Grain: 1, Shard: j.Shard, Shards: j.Shards}
	run.Scaled, run.Gradients, run.Operands = j.Scaled, j.Cotangent != nil, make([]string, len(operands))
	if p.loop != nil {
		run.Units = int(combinations(p.loop.labels))
	}
	run.UnitCost = p.multiplyAdds() / float64(run.Units)

	// An operand that is given many times, as in a lattice, is uploaded once.
	placed, there := make([]*tensor.Tensor, len(operands)), map[*tensor.Tensor]*tensor.Tensor{}
	for i, t := range operands {
		if there[t] == nil {
			if there[t], err = held.upload(p, t); err != nil {
				return fmt.Errorf("einsum: operand %d: %w", i, err)
			}
		}
		placed[i] = there[t]
	}
	switch {
	case j.Cotangent != nil:
		var cotangent *tensor.Tensor
		if cotangent, err = held.upload(p, j.Cotangent); err == nil {
			run.Work, err = newGradientWork(ctx, run, p, placed, cotangent)
		}
	case p.loop == nil:
		run.Work = newWholeWork(run, p, placed)
	default:
		run.Work, err = newSweepWork(ctx, p, placed, j.Scaled, held)
	}
	if err != nil || !j.pinned() {
		return err
	}
	return j.identify(ctx, &run.Header, p, operands)
}

// identify says in h what the job computes.
func (j Job) identify(ctx context.Context, h *job.Header, p *Plan, operands []*tensor.Tensor) (err error) {
	var wheels []int
	if p.loop != nil {
		for _, l := range p.loop.labels {
			wheels = append(wheels, l.label)
		}
	}
	h.Contraction, h.Slicing = job.Describe(p.schedule.operands, p.schedule.output), job.Describe(p.tree.Path(), wheels, h.Grain)
	known := map[*tensor.Tensor]string{}
	contents := func(t *tensor.Tensor) string {
		if known[t] == "" && err == nil {
			known[t], err = job.Contents(ctx, t)
		}
		return known[t]
	}
	for i, t := range operands {
		h.Contraction, h.Operands[i] = job.Describe(h.Contraction, t.DType(), t.Shape()), contents(t)
	}
	if h.Gradients {
		h.Cotangent = contents(j.Cotangent)
	}
	if err == nil {
		h.Plan, err = p.marshal()
	}
	return err
}

func (j Job) reporter(run *job.Job) func(done, total int, fresh float64) {
	var start time.Time
	var before float64
	return func(done, total int, fresh float64) {
		if j.Progress == nil {
			return
		}
		if start.IsZero() {
			start, before = time.Now(), float64(done)
		}
		p := Progress{Done: done * run.Grain, Slices: total * run.Grain, Fraction: 1}
		if total > 0 {
			p.Fraction = (before + fresh) / float64(total)
		}
		if elapsed := time.Since(start); fresh > 0 && elapsed > 0 {
			p.Rate = fresh * run.UnitCost / elapsed.Seconds()
			p.Left = time.Duration(min((float64(total)-before-fresh)/fresh*float64(elapsed), math.MaxInt64/2))
		}
		j.Progress(p)
	}
}
