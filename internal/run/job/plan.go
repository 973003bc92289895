package job

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// longSlice is the seconds of a slice that a job with checkpoints would rather not lose.
const longSlice = 60

// Plan returns the same plan on all ranks. If binding the expression failed on this one, b is nil and invalid says why.
func (j Job) Plan(ctx context.Context, b *contract.Binding, invalid error, opts contract.Options) (*contract.Plan, error) {
	g, err := newGroup(j.Ranks), cmp.Or(j.check(), invalid)
	if j.Shards > 0 && opts.Saved == nil && opts.Path == nil {
		err = errors.New("einsum: shards need a saved plan, since a search need not give each the same")
	}
	var stored []byte
	if err == nil {
		var f *File
		if f, err = openCheckpoint(ctx, g, j.Checkpoint); f != nil {
			stored = f.Plan
			f.Close()
		} else if err == nil {
			// A second run is better refused before its search than after.
			var unlock func()
			unlock, err = lockCheckpoint(ctx, g, j.Checkpoint)
			defer unlock()
		}
	}
	if err := g.Agree(err); err != nil {
		return nil, err
	}
	if stored, err = broadcast(g, stored); err != nil {
		return nil, err
	}
	var p *contract.Plan
	switch {
	case len(stored) > 0:
		p, err = j.storedPlan(ctx, b, opts, stored)
	case !j.pinned() || j.Shards > 0 || opts.Saved != nil:
		p, err = contract.NewPlan(ctx, b, opts)
	default:
		p, err = j.bestPlan(ctx, g, b, opts)
	}
	if err := g.Agree(err); err != nil {
		return nil, err
	}
	return p, nil
}

// following returns the options with a plan's text in place of their own path.
func following(o contract.Options, text []byte) (_ contract.Options, err error) {
	o.Optimizer, o.Path = nil, nil
	o.Saved, err = contract.ReadPlan(bytes.NewReader(text))
	return o, err
}

// storedPlan returns the plan of the checkpoint, unless the options ask for another.
func (j Job) storedPlan(ctx context.Context, b *contract.Binding, opts contract.Options, text []byte) (*contract.Plan, error) {
	own, err := following(opts, text)
	var path pathopt.Path
	var sliced []int
	if err == nil {
		path, sliced, err = own.Saved.Apply(b)
	}
	if err != nil {
		return nil, refuse(j.Checkpoint, errors.New("it is from another job, with another expression or other shapes"))
	}
	// The first run may have had less memory than it was allowed.
	if peak := own.Saved.Limit(b); peak > 0 {
		own.MaxMemory = min(own.MaxMemory, peak)
	}
	p, err := contract.NewPlan(ctx, b, own)
	asked := p
	if err == nil && (opts.Path != nil || opts.Saved != nil) {
		asked, err = contract.Choose(ctx, b, opts)
	}
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(slices.Concat(p.Tree.Sliced(), asked.Tree.Sliced()), func(label int) bool { return !slices.Contains(sliced, label) }) {
		return nil, refuse(j.Checkpoint, errors.New("its plan lacks slices that are asked for now, or that a lower limit needs"))
	}
	if !slices.EqualFunc(asked.Tree.Path(), path, slices.Equal) {
		return nil, refuse(j.Checkpoint, errors.New("it is from another job, with another path"))
	}
	return p, nil
}

// candidate is a rank's plan.
type candidate struct {
	Score [2]float64 // lower is better
	Plan  []byte
}

func (j Job) bestPlan(ctx context.Context, g *Group, b *contract.Binding, opts contract.Options) (*contract.Plan, error) {
	own := opts
	if opts.Path == nil && g.Rank > 0 {
		own.Optimizer = reseeded(opts.Optimizer, uint64(g.Rank))
	}
	p, err := contract.Choose(ctx, b, own)
	if err == nil {
		p, err = p.SliceForTime(ctx, func(q *contract.Plan) (float64, float64) {
			return j.expected(q, g.Size), q.Seconds(1) / float64(g.Size)
		})
	}
	if g.Size == 1 && err == nil {
		return p, p.Prepare(ctx)
	}
	var best candidate
	if err == nil {
		best.Score = score(p, opts.Optimizer, g.Size)
		best.Plan, err = p.Marshal()
	}
	if err := g.Agree(err); err != nil {
		return nil, err
	}
	best, err = reduce(g, best, func(a, b candidate) candidate {
		if slices.Compare(b.Score[:], a.Score[:]) < 0 {
			return b
		}
		return a
	})
	if err == nil {
		opts, err = following(opts, best.Plan)
	}
	if err != nil {
		return nil, err
	}
	return contract.NewPlan(ctx, b, opts)
}

func reseeded(optimizer pathopt.Optimizer, by uint64) pathopt.Optimizer {
	switch o := optimizer.(type) {
	case nil:
		return pathopt.Auto{Seed: by}
	case pathopt.Auto:
		o.Seed += by
		return o
	case pathopt.Search:
		o.Seed += by
		return o
	case pathopt.RandomGreedy:
		o.Seed += by
		return o
	}
	return optimizer
}

// score is what a search was to minimize, or else the predicted time.
func score(p *contract.Plan, optimizer pathopt.Optimizer, ranks int) (score [2]float64) {
	score[1] = p.Seconds(ranks)
	if s, ok := optimizer.(pathopt.Search); ok && s.Objective == pathopt.Flops {
		score[0] = p.Tree.Log2Flops()
	} else if ok && s.Objective == pathopt.Size {
		score[0] = p.Tree.Log2Size()
	}
	return [2]float64{min(max(score[0], 0), math.MaxFloat64), min(score[1], math.MaxFloat64)}
}

// expected predicts the seconds of the job, with those of a long slice that one stop would lose.
func (j Job) expected(p *contract.Plan, ranks int) float64 {
	seconds := p.Seconds(ranks)
	if slice := p.SliceSeconds(); j.Checkpoint != "" && slice > longSlice {
		return seconds * (1 + slice/max(seconds, slice))
	}
	return seconds
}

// Fit is Plan.Fit with room for any gradients and for the backward pass.
func (j Job) Fit(ctx context.Context, p *contract.Plan, reserve float64) (*contract.Plan, error) {
	if j.Cotangent == nil || p.Tree == nil || !(reserve >= 0) || errors.Is(p.RefusalAmong(1), contract.ErrTooSlow) {
		return p.Fit(ctx, reserve)
	}
	wanted, err := j.wanted(p)
	if err != nil {
		return nil, err
	}
	terms, sums := j.outputBytes(p, wanted)
	if p.Memory == nil {
		reserve += sums
		sums = reserve
	}
	if err := contract.CheckRoom(nil, sums); err != nil {
		return nil, fmt.Errorf("einsum: for the gradients: %w", err)
	}
	for q := p; q != nil; {
		short, ok := errors.AsType[*tensor.MemoryError](contract.CheckRoom(p.Memory, reserve+terms+j.reverseBytes(q)))
		if !ok {
			return q, nil
		}
		room := short.Available - reserve - terms - contract.Workspace
		if room <= 0 {
			// The terms may be smaller than they seem, if their operands are sliced.
			room = (short.Available - reserve) / 4
		}
		if room >= j.reverseBytes(q) {
			return q, nil
		}
		q = q.Thinner(ctx, room/j.reverseBytes(q))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// An estimate is no reason to refuse.
	return p.Fit(ctx, reserve)
}

// outputBytes returns the most that a unit's value and gradients take, and their sums on the host.
func (j Job) outputBytes(p *contract.Plan, wanted []bool) (terms, sums float64) {
	for _, spec := range append([]tensor.Spec{p.Result}, lists.Pick(p.Specs, wanted)...) {
		if !spec.DType.Real().IsFloat() {
			continue
		}
		size := tensor.Promote(spec.DType, tensor.Float64).Size()
		if j.Scaled {
			size += tensor.Int64.Size()
		}
		if j.Scaled && p.IsSliced() { // several slices are added up first, as the sums are
			terms += hostmem.Bytes(spec.Shape, size)
		}
		terms, sums = terms+hostmem.Bytes(spec.Shape, spec.DType.Size()), sums+hostmem.Bytes(spec.Shape, size)
	}
	return terms, sums
}

// reverseBytes estimates the memory of reverse mode on one slice.
func (j Job) reverseBytes(p *contract.Plan) float64 {
	kept, live := p.ReverseBytes()
	switch {
	case !j.pinned():
		// That bound is often twice too high, and this job can try again with more slices.
		return max((kept+live)/2, 2*live)
	case j.Scaled: // for an exponent beside each element
		return 2 * (kept + live)
	}
	return kept + live
}

// GradientLimits is that of package einsum.
func GradientLimits(limit float64, operands []tensor.Spec) (maxMemory, heap float64) {
	const runtimeBytes, copies = 32 << 20, 4 // an operand, its gradient in a slice, and their sum in double precision
	for _, s := range operands {
		heap += hostmem.Bytes(s.Shape, copies*s.DType.Size())
	}
	// The backward pass keeps the tensors that are live halfway through the steps, and again in each half.
	return limit / (2 + 2*math.Ceil(math.Log2(float64(max(len(operands), 2))))), limit + runtimeBytes + heap
}
