package contract

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// Plan is a contraction prepared for operands of fixed shapes and dtypes. It is safe for concurrent use.
type Plan struct {
	*Schedule               // of the whole contraction, as if nothing were sliced
	Tree      *pathopt.Tree // nil only in NoPlan
	Backend   device.Backend
	Memory    device.Memory // the back end's, or nil for the host's
	// Allowance is the memory within which a loop caches results and runs in parallel, or 0.
	Allowance float64
	Peak      float64 // bytes, once the plan has been prepared
	// Derivatives is where package einsum keeps the graphs that it has traced from the plan.
	Derivatives sync.Map

	loop     *loop                      // nil unless something is sliced
	options  Options                    // with which to plan again, for less memory
	programs atomic.Pointer[[]*program] // the latest compiled, newest first
	smaller  atomic.Pointer[Plan]       // the latest for a machine short of memory
	moved    atomic.Pointer[Plan]       // the latest for another back end
	walks    atomic.Pointer[walker]     // for scaled gradients
}

// NoPlan has no steps, and refuses to run.
var NoPlan = &Plan{Schedule: &Schedule{Binding: new(Binding)}}

// NewPlan is Choose and then Prepare.
func NewPlan(ctx context.Context, b *Binding, opts Options) (*Plan, error) {
	p, err := Choose(ctx, b, opts)
	if err != nil {
		return nil, err
	}
	return p, p.Prepare(ctx)
}

// Prepare prepares kernels for the usual strides. Those for others come on first use.
func (p *Plan) Prepare(ctx context.Context) error {
	if p.Peak = p.need(); p.refusal() != nil {
		return nil
	}
	var strides [][]int
	for _, op := range p.Specs {
		strides = append(strides, strided.ColMajor(op.Shape))
	}
	_, err := p.compile(ctx, strides, newTensor)
	return err
}

// Choose finds the path and the slices. The plan has no kernels yet, so it costs little to compare several.
func Choose(ctx context.Context, given *Binding, opts Options) (_ *Plan, err error) {
	p, b := &Plan{Backend: opts.Backend, Allowance: opts.MaxMemory}, new(*given)
	if p.Backend == nil {
		p.Backend = cpu.Default()
	}
	b.Specs = lists.Map(b.Specs, func(op tensor.Spec) tensor.Spec { return tensor.Spec{DType: op.DType, Shape: slices.Clone(op.Shape)} })
	net := b.Network()
	if p.Tree, err = opts.tree(ctx, b, net); err != nil {
		return nil, err
	}
	if err := b.checkReach(p.Tree); err != nil {
		return nil, err
	}
	p.Schedule, p.Memory = newSchedule(b, net, p.Tree), lower.MemoryOf(p.Backend)
	p.options = Options{Backend: p.Backend, MaxSize: opts.MaxSize, MaxMemory: opts.MaxMemory}
	if opts.Saved != nil && opts.MaxMemory == 0 {
		p.Allowance = opts.Saved.Limit(b)
	}
	if _, auto := opts.Optimizer.(pathopt.Auto); auto || opts.isDefault() {
		p.options.Optimizer, p.options.Sliced = cmp.Or[pathopt.Optimizer](opts.Optimizer, pathopt.Auto{}), slices.Clone(opts.Sliced)
	}
	return p, p.slice(ctx)
}

// samePath returns the options that give the plan's path, slices, limits and back end, with no search.
func (p *Plan) samePath() Options {
	opts := p.options
	opts.Optimizer, opts.Path, opts.Sliced = nil, p.Tree.Path(), lists.At(p.Written, p.Tree.Sliced())
	return opts
}

// On returns the same plan for another back end.
func (p *Plan) On(ctx context.Context, backend device.Backend) (*Plan, error) {
	if backend == p.Backend {
		return p, nil
	}
	if q := p.moved.Load(); q != nil && q.Backend == backend {
		return q, nil
	}
	opts := p.samePath()
	opts.MaxSize, opts.Backend = 0, backend
	q, err := Choose(ctx, p.Binding, opts)
	if err != nil {
		return nil, err
	}
	q.options.Optimizer, q.options.Sliced = p.options.Optimizer, p.options.Sliced
	p.moved.Store(q)
	return q, nil
}

// Within returns the same plan for the memory of another back end.
func (p *Plan) Within(ctx context.Context, backend device.Backend) (*Plan, error) {
	if lower.MemoryOf(backend) == p.Memory {
		return p, nil
	}
	return p.On(ctx, backend)
}

// Slicing returns the plan's slices, of which there may be just one.
func (p *Plan) Slicing() *Slicing {
	if p.loop != nil {
		return p.loop.Slicing
	}
	return &Slicing{One: p.Schedule}
}

// IsSliced reports whether there is more than one slice.
func (p *Plan) IsSliced() bool { return p.loop != nil }

// Footprint estimates the memory that a plan keeps alive.
func (p *Plan) Footprint() int {
	const perPlan, perTensor, perLabel = 1024, 256, 64
	bytes := perPlan
	for _, prog := range p.compiled() {
		bytes += prog.Held
	}
	for _, labels := range p.Labels {
		bytes += perTensor + perLabel*len(labels)
	}
	return bytes
}
