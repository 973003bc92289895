package contract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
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

	binding  Binding
	forSpeed bool                       // whether its slices are there only to save time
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
	_, err := p.compile(ctx, lists.Map(p.Specs, func(op tensor.Spec) []int { return strided.ColMajor(op.Shape) }), newTensor)
	return err
}

// Choose finds the path and the slices. The plan has no kernels yet, so it costs little to compare several.
func Choose(ctx context.Context, given *Binding, opts Options) (_ *Plan, err error) {
	p := &Plan{Backend: cmp.Or[device.Backend](opts.Backend, cpu.Default()), Allowance: opts.MaxMemory, binding: *given}
	b := &p.binding
	b.rates = cmp.Or(p.Backend.Rates(b.kind(), b.Result.DType), cpu.Default().Rates(b.kind(), b.Result.DType))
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
	if err := p.slice(ctx); err != nil {
		return p, err
	}
	return p, p.sliceForSpeed(ctx)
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

// anyLoop returns the plan's loop, of one slice if nothing is sliced.
func (p *Plan) anyLoop() *loop {
	if p.loop != nil {
		return p.loop
	}
	return p.asLoop()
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

// Options are those of package einsum, which describes them.
type Options struct {
	Optimizer          pathopt.Optimizer
	Path               pathopt.Path
	Saved              *SavedPlan
	Sliced             []int
	MaxSize, MaxMemory float64
	Backend            device.Backend
}

func (o Options) isDefault() bool { return o.Optimizer == nil && o.Path == nil && o.Saved == nil }

// tree returns the path and the slices that the options give or find.
func (o Options) tree(ctx context.Context, b *Binding, net *pathopt.Network) (*pathopt.Tree, error) {
	switch {
	case o.Path != nil && o.Optimizer != nil, o.Saved != nil && (o.Path != nil || o.Optimizer != nil):
		return nil, errors.New("einsum: give only one of Optimizer, Path and Saved")
	case !(o.MaxSize >= 0 && o.MaxMemory >= 0):
		return nil, fmt.Errorf("einsum: MaxSize is %v and MaxMemory %v, but a limit cannot be negative or NaN", o.MaxSize, o.MaxMemory)
	case o.MaxMemory > 0 && b.ResultBytes() > o.MaxMemory:
		return nil, overLimit("the result alone takes", b.ResultBytes(), o.MaxMemory)
	}
	var sliced []int
	for _, written := range o.Sliced {
		label := slices.Index(b.Written, written)
		if label < 0 {
			return nil, fmt.Errorf("%w: it has no label '%s' to slice", ErrExpr, b.Notation.Name(written))
		}
		sliced = append(sliced, label)
	}
	path, more, err := o.Path, []int(nil), error(nil)
	if o.Saved != nil {
		path, more, err = o.Saved.Apply(b)
	} else if path == nil {
		if sliced == nil && o.isDefault() && o.MaxSize == 0 && o.MaxMemory == 0 {
			return o.optimizer(b).Optimize(ctx, net)
		}
		var found *pathopt.Tree
		if found, err = o.optimizer(b).Optimize(ctx, b.Without(Distinct(sliced)).Network()); found == nil && err == nil {
			err = fmt.Errorf("einsum: optimizer %T returned no tree", o.Optimizer)
		}
		path, more = found.Path(), found.Sliced()
	}
	if err != nil {
		return nil, err
	}
	// The steps address raw memory, so a tree for some other network must not pass.
	tree, err := pathopt.NewTree(net, path)
	if sliced = slices.DeleteFunc(append(sliced, more...), b.trivial); err != nil || len(sliced) == 0 {
		return tree, err
	}
	return tree.WithSlices(sliced)
}

// trivial reports whether slicing a label would change nothing.
func (b *Binding) trivial(label int) bool {
	return b.Empty() || label < len(b.Sizes) && b.Sizes[label] == 1
}

func (o Options) optimizer(b *Binding) pathopt.Optimizer {
	if b.Empty() && o.Optimizer == nil {
		return pathopt.Greedy{}
	}
	limit := pathopt.Limit{Size: o.MaxSize, Peak: math.Ceil(o.MaxMemory / float64(max(b.Result.DType.Size(), 1)))}
	switch opt := o.Optimizer.(type) {
	case nil:
		return pathopt.Auto{Limit: limit}
	case pathopt.Auto:
		opt.Limit = cmp.Or(opt.Limit, limit)
		return opt
	case pathopt.Search:
		opt.Limit = cmp.Or(opt.Limit, limit)
		return opt
	}
	return o.Optimizer
}
