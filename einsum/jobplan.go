package einsum

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/tfx/tfx/einsum/internal/job"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// longSlice is the seconds of a slice that a job with checkpoints would rather not lose.
const longSlice = 60

// Plan is [NewPlan] for this job.
//
// If the checkpoint exists, its plan is followed, with no search. Shards need a Saved
// plan or a Path, which is the same for all of them. Ranks add their numbers to the seed
// of a pathopt.Auto, Search or RandomGreedy, and all get the best plan that any finds.
//
// A plan that is not Saved gets more slices if they are predicted to save time: by
// keeping all ranks busy, or by losing less between checkpoints.
func (j Job) Plan(ctx context.Context, expr *Expr, operands []tensor.Spec, opts Options) (*Plan, error) {
	g, err := job.NewGroup(j.Ranks), j.check()
	if j.Shards > 0 && opts.Saved == nil && opts.Path == nil {
		err = errors.New("einsum: shards need a saved plan, since a search need not give each the same")
	}
	var stored []byte
	if err == nil {
		var f *job.File
		if f, err = job.OpenCheckpoint(ctx, g, j.Checkpoint); f != nil {
			stored = f.Plan
			f.Close()
		} else if err == nil {
			// A second run is better refused before its search than after.
			var unlock func()
			unlock, err = job.Lock(ctx, g, j.Checkpoint)
			defer unlock()
		}
	}
	if err := g.Agree(err); err != nil {
		return nil, err
	}
	if stored, err = job.Broadcast(g, stored); err != nil {
		return nil, err
	}
	var p *Plan
	switch {
	case len(stored) > 0:
		p, err = j.storedPlan(ctx, expr, operands, opts, stored)
	case !j.pinned() || j.Shards > 0 || opts.Saved != nil:
		p, err = NewPlan(ctx, expr, operands, opts)
	default:
		p, err = j.bestPlan(ctx, g, expr, operands, opts)
	}
	if err := g.Agree(err); err != nil {
		return nil, err
	}
	return p, nil
}

// following returns the options with a plan's text in place of their own path.
func (o Options) following(text []byte) (_ Options, err error) {
	o.Optimizer, o.Path = nil, nil
	o.Saved, err = ReadPlan(bytes.NewReader(text))
	return o, err
}

// storedPlan returns the plan of the checkpoint, unless the options ask for another.
func (j Job) storedPlan(ctx context.Context, expr *Expr, operands []tensor.Spec, opts Options, text []byte) (*Plan, error) {
	b, err := expr.bind(operands)
	if err != nil {
		return nil, err
	}
	own, err := opts.following(text)
	var path pathopt.Path
	var sliced []int
	if err == nil {
		path, sliced, err = own.Saved.apply(expr, b)
	}
	if err != nil {
		return nil, job.Refuse(j.Checkpoint, errors.New("it is from another job, with another expression or other shapes"))
	}
	// The first run may have had less memory than it was allowed.
	if peak := own.Saved.file.Peak * float64(b.result.DType.Size()); peak > 0 {
		own.MaxMemory = min(own.MaxMemory, peak)
	}
	p, err := NewPlan(ctx, expr, operands, own)
	asked := p
	if err == nil && (opts.Path != nil || opts.Saved != nil) {
		asked, err = newPlan(ctx, expr, operands, opts)
	}
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(slices.Concat(p.tree.Sliced(), asked.tree.Sliced()), func(label int) bool { return !slices.Contains(sliced, label) }) {
		return nil, job.Refuse(j.Checkpoint, errors.New("its plan lacks slices that are asked for now, or that a lower limit needs"))
	}
	if !slices.EqualFunc(asked.tree.Path(), path, slices.Equal) {
		return nil, job.Refuse(j.Checkpoint, errors.New("it is from another job, with another path"))
	}
	return p, nil
}

// candidate is a rank's plan.
type candidate struct {
	Score [2]float64 // lower is better
	Plan  []byte
}

func (j Job) bestPlan(ctx context.Context, g *job.Group, expr *Expr, operands []tensor.Spec, opts Options) (*Plan, error) {
	own := opts
	if opts.Path == nil && g.Rank > 0 {
		own.Optimizer = reseeded(opts.Optimizer, uint64(g.Rank))
	}
	p, err := newPlan(ctx, expr, operands, own)
	if err == nil {
		p, err = j.spread(ctx, p, g.Size)
	}
	if g.Size == 1 && err == nil {
		return p, p.ready(ctx)
	}
	var best candidate
	if err == nil {
		best.Score = p.score(opts.Optimizer, g.Size)
		best.Plan, err = p.marshal()
	}
	if err := g.Agree(err); err != nil {
		return nil, err
	}
	best, err = job.Reduce(g, best, func(a, b candidate) candidate {
		if slices.Compare(b.Score[:], a.Score[:]) < 0 {
			return b
		}
		return a
	})
	if err == nil {
		opts, err = opts.following(best.Plan)
	}
	if err != nil {
		return nil, err
	}
	return NewPlan(ctx, expr, operands, opts)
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
func (p *Plan) score(optimizer pathopt.Optimizer, ranks int) (score [2]float64) {
	score[1] = p.secondsAmong(ranks)
	if s, ok := optimizer.(pathopt.Search); ok && s.Objective == pathopt.Flops {
		score[0] = p.tree.Log2Flops()
	} else if ok && s.Objective == pathopt.Size {
		score[0] = p.tree.Log2Size()
	}
	return [2]float64{min(max(score[0], 0), math.MaxFloat64), min(score[1], math.MaxFloat64)}
}

func (p *Plan) secondsAmong(ranks int) float64 {
	if p.loop == nil {
		return p.Seconds()
	}
	return p.loop.workAmong(ranks, threads(p.backend)) / workPerSecond
}

// expected predicts the seconds of the job, and of the slice that one stop would lose.
func (j Job) expected(p *Plan, ranks int) float64 {
	seconds, slice := p.secondsAmong(ranks), p.Seconds()
	if p.loop != nil {
		slice *= float64(p.loop.workers) / combinations(p.loop.labels)
	}
	if p.memory != nil {
		slice /= deviceSpeed
	}
	if j.Checkpoint != "" && slice > longSlice {
		return seconds * (1 + slice/max(seconds, slice))
	}
	return seconds
}

// spread slices one label after another, while that saves a twentieth of the time.
func (j Job) spread(ctx context.Context, p *Plan, ranks int) (*Plan, error) {
	for !p.schedule.empty() && j.expected(p, ranks) > p.Seconds()/float64(ranks)/0.95 {
		best, seconds := p, 0.95*j.expected(p, ranks)
		for _, label := range p.busiestLabels() {
			opts := p.options
			opts.Optimizer, opts.Path, opts.Sliced = nil, p.tree.Path(), append(p.slicedLabels(), p.schedule.written[label])
			q, err := newPlan(ctx, p.expr, p.operands, opts)
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			if err == nil && j.expected(q, ranks) < seconds {
				best, seconds = q, j.expected(q, ranks)
			}
		}
		if best == p {
			break
		}
		p = best
	}
	return p, nil
}

// busiestLabels returns the few labels of a slice on which most of its work depends.
func (p *Plan) busiestLabels() []int {
	const few = 8
	s, runs := p.body()
	work := map[int]float64{}
	for i, st := range s.steps {
		var labels []int
		for _, id := range st.inputs {
			labels = append(labels, s.labels[id]...)
		}
		for _, label := range distinct(labels) {
			work[label] += s.work(i) * runs(i)
		}
	}
	labels := slices.SortedFunc(maps.Keys(work), func(a, b int) int { return cmp.Or(cmp.Compare(work[b], work[a]), a-b) })
	return labels[:min(len(labels), few)]
}
