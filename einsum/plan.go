package einsum

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// Plan is a contraction prepared for operands of fixed shapes and dtypes, and of
// any strides. It holds no operand's data, and is safe for concurrent use.
type Plan struct {
	expr     *Expr
	operands []tensor.Spec
	tree     *pathopt.Tree
	schedule *schedule // of the whole contraction, as if nothing were sliced
	loop     *loop     // nil unless something is
	backend  device.Backend
	memory   device.Memory // the back end's, or nil for the host's
	options  Options       // with which to plan again, for less memory
	// allowance is the memory within which a loop keeps results and runs in parallel, or 0.
	allowance float64
	peak      float64

	programs atomic.Pointer[[]*program] // the latest compiled, newest first
	smaller  atomic.Pointer[Plan]       // the latest stand-in for a machine short of memory
	moved    atomic.Pointer[Plan]       // the latest for another back end
	walks    atomic.Pointer[walker]     // for scaled gradients

	derivatives sync.Map // of closures, by what they find
}

// Specs returns the dtypes and shapes of tensors, as NewPlan takes them.
func Specs(tensors ...*tensor.Tensor) []tensor.Spec {
	specs := make([]tensor.Spec, len(tensors))
	for i, t := range tensors {
		specs[i] = t.Spec()
	}
	return specs
}

// NewPlan checks operands against expr and finds a path for them. It succeeds
// even if the contraction is too large to run, so that its cost can be read. The
// plan does not depend on how much memory the machine has.
//
// The exception is a path of thousands of steps with an intermediate of over 2^128
// elements, whose very description can fill the memory. The error then matches
// [ErrTooSlow], and gives the cost.
func NewPlan(ctx context.Context, expr *Expr, operands []tensor.Spec, opts Options) (*Plan, error) {
	p, err := newPlan(ctx, expr, operands, opts)
	if err == nil {
		err = p.ready(ctx)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// ready prepares kernels for the usual strides. Those for others come on first use.
func (p *Plan) ready(ctx context.Context) error {
	if p.peak = p.need(); p.refusal() != nil {
		return nil
	}
	var strides [][]int
	for _, op := range p.operands {
		strides = append(strides, strided.ColMajor(op.Shape))
	}
	_, err := p.compile(ctx, strides, newTensor)
	return err
}

func newPlan(ctx context.Context, expr *Expr, operands []tensor.Spec, opts Options) (*Plan, error) {
	b, err := expr.bind(operands)
	if err != nil {
		return nil, err
	}
	return b.plan(ctx, expr, operands, opts)
}

func (b *binding) plan(ctx context.Context, expr *Expr, operands []tensor.Spec, opts Options) (_ *Plan, err error) {
	net := b.network()
	p := &Plan{expr: expr, backend: opts.Backend}
	if p.tree, err = opts.tree(ctx, expr, b, net); err != nil {
		return nil, err
	}
	if err := b.checkReach(p.tree); err != nil {
		return nil, err
	}
	if p.backend == nil {
		p.backend = cpu.Default()
	}
	p.memory = lower.MemoryOf(p.backend)
	for _, op := range operands {
		p.operands = append(p.operands, tensor.Spec{DType: op.DType, Shape: slices.Clone(op.Shape)})
	}
	p.schedule = newSchedule(b, net, p.tree)
	p.options = Options{Backend: p.backend, MaxSize: opts.MaxSize, MaxMemory: opts.MaxMemory}
	if opts.Saved != nil && opts.MaxMemory == 0 {
		p.allowance = opts.Saved.file.Peak * float64(b.result.DType.Size())
	} else {
		p.allowance = opts.MaxMemory
	}
	if _, auto := opts.Optimizer.(pathopt.Auto); auto || opts.isDefault() {
		p.options.Optimizer, p.options.Sliced = cmp.Or[pathopt.Optimizer](opts.Optimizer, pathopt.Auto{}), slices.Clone(opts.Sliced)
	}
	if err := p.slice(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Plan) orEmpty() *Plan {
	if p == nil || p.schedule == nil {
		return &Plan{schedule: &schedule{binding: new(binding)}}
	}
	return p
}

// Tree returns the order of contraction, with its path, its slices and its cost.
// [Plan.Labels] translates its labels.
func (p *Plan) Tree() *pathopt.Tree { return p.orEmpty().tree }

// Labels returns the expression's label for each of the tree's, in the form that
// [Options] takes them.
func (p *Plan) Labels() []int { return slices.Clone(p.orEmpty().schedule.written) }

// slicedLabels returns the tree's sliced labels, as [Options] takes them.
func (p *Plan) slicedLabels() (labels []int) {
	for _, label := range p.tree.Sliced() {
		labels = append(labels, p.schedule.written[label])
	}
	return labels
}

// Result returns the dtype and shape of the result.
func (p *Plan) Result() tensor.Spec {
	result := p.orEmpty().schedule.result
	result.Shape = slices.Clone(result.Shape)
	return result
}

// PeakMemory returns the bytes that Run needs for the result and the
// intermediates. Operands do not count, nor does the back end's workspace, which
// for the built-in CPU kernels is at most 52 MiB. It is a float because a bad path
// can overflow any integer.
func (p *Plan) PeakMemory() float64 { return p.orEmpty().peak }
