package einsum

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/atomicfile"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// Options configure a [Plan]. The zero value gives the defaults. At most one of
// Optimizer, Path and Saved may be set.
type Options struct {
	// Optimizer finds the path, and perhaps slices. The default is pathopt.Auto{}. With a
	// pathopt.Auto, a plan on the host also gets slices that are predicted to make it faster.
	Optimizer pathopt.Optimizer
	// Path, if not nil, is the path to follow.
	Path pathopt.Path
	// Saved, if not nil, gives the path and the slices.
	Saved *SavedPlan

	// Sliced lists labels to slice, besides any others: code points for an
	// expression from Parse, as in []int{'j'}. The last axis under an ellipsis is
	// Ellipsis-1, the one before it Ellipsis-2, and so on.
	Sliced []int
	// MaxSize, if not 0, is the most elements in the result of any step, and
	// MaxMemory the most bytes of [Plan.PeakMemory]. They are met by slicing. A
	// pathopt.Auto or pathopt.Search with no Limit of its own searches within them.
	MaxSize, MaxMemory float64

	// Semiring gives the sum and the product another meaning, such as dotgeneral.MaxPlus. It must
	// suit the result's dtype. Its zero fills empty sums, and all but the diagonal of an embedded one.
	// An integer that stands for an infinity stays one in a wider dtype. Such a plan has no scaled
	// result and no gradients, and [Plan.Apply] refuses it.
	Semiring dotgeneral.Semiring

	// Backend runs the steps. The default is cpu.Default().
	Backend device.Backend

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

func (o Options) core() contract.Options {
	return contract.Options{Optimizer: o.Optimizer, Path: o.Path, Saved: (*contract.SavedPlan)(o.Saved),
		Sliced: o.Sliced, MaxSize: o.MaxSize, MaxMemory: o.MaxMemory, Backend: o.Backend}
}

// Plan is a contraction prepared for operands of fixed shapes and dtypes, and of
// any strides. It holds no operand's data, and is safe for concurrent use.
type Plan struct {
	_    [0]func() // bars ==
	plan *contract.Plan
}

func (p *Plan) core() *contract.Plan {
	if p == nil || p.plan == nil {
		return contract.NoPlan
	}
	return p.plan
}

// wrap returns the Plan of q, which is p itself if it has q already.
func (p *Plan) wrap(q *contract.Plan, err error) (*Plan, error) {
	if err != nil {
		return nil, err
	} else if q == p.core() {
		return p, nil
	}
	return &Plan{plan: q}, nil
}

// Specs returns the dtypes and shapes of tensors, as NewPlan takes them.
func Specs(tensors ...*tensor.Tensor) []tensor.Spec { return lists.Map(tensors, (*tensor.Tensor).Spec) }

// NewPlan checks operands against expr and finds a path for them. It succeeds
// even if the contraction is too large to run, so that its cost can be read. The
// plan does not depend on how much memory the machine has.
//
// The exception is a path of thousands of steps with an intermediate of over 2^128
// elements, whose very description can fill the memory. The error then matches
// [ErrTooSlow], and gives the cost.
func NewPlan(ctx context.Context, expr *Expr, operands []tensor.Spec, opts Options) (*Plan, error) {
	b, err := expr.bindIn(opts.Semiring, operands)
	if err != nil {
		return nil, err
	}
	return new(Plan).wrap(contract.NewPlan(ctx, b, opts.core()))
}

// Tree returns the order of contraction, with its path, its slices and its cost.
// [Plan.Labels] translates its labels.
func (p *Plan) Tree() *pathopt.Tree { return p.core().Tree }

// Labels returns the expression's label for each of the tree's, in the form that
// [Options] takes them.
func (p *Plan) Labels() []int { return slices.Clone(p.core().Written) }

// Result returns the dtype and shape of the result.
func (p *Plan) Result() tensor.Spec {
	result := p.core().Result
	result.Shape = slices.Clone(result.Shape)
	return result
}

// PeakMemory returns the bytes that Run needs for the result and the
// intermediates. Operands do not count, nor does the back end's workspace, which
// for the built-in CPU kernels is at most 52 MiB. It is a float because a bad path
// can overflow any integer.
func (p *Plan) PeakMemory() float64 { return p.core().Peak }

// Seconds returns a rough prediction of the time that Run takes. It is the tree's model, with the
// back end's pathopt.Rates, and also allows for the threads and for what is reused between slices.
// A GPU has no rates of its own, so it then says nothing of the time there.
func (p *Plan) Seconds() float64 { return p.core().Seconds(1) }

// String describes the plan: its cost, its memory, its slices and each of its
// steps. In the steps, tensors are numbered from 0, operands first, and labels that
// are sliced or of size 1 are left out.
func (p *Plan) String() string { return p.core().String() }

// Fit returns the plan that Run would follow on this machine at this moment, if
// another reserve bytes were in use, such as those of operands still to be loaded.
// That is p itself if its peak memory is available, and otherwise a plan with more
// slices, whose results can differ by rounding. The memory is the device's, if the back
// end has its own.
//
// The error matches tensor.ErrNoMemory if no slicing fits, and [ErrTooSlow] if the
// contraction would take over a year.
func (p *Plan) Fit(ctx context.Context, reserve float64) (*Plan, error) {
	return p.wrap(p.core().Fit(ctx, reserve))
}

// Run contracts operands, which must have the plan's dtypes and shapes, into a
// new column-major tensor. If the machine has too little memory for the plan, it
// follows the one from [Plan.Fit], or fails before it starts as that does.
//
// If the plan's back end has memory of its own, the operands must be there, and so is
// the result. Run then returns once the work is queued.
func (p *Plan) Run(ctx context.Context, operands ...*tensor.Tensor) (*tensor.Tensor, error) {
	return p.core().Run(ctx, operands...)
}

// RunInto is like Run, but overwrites dst, which must have the result's dtype
// and shape and may have any strides. If dst shares memory with an operand, the
// result goes through a temporary. After a cancellation, dst is undefined.
func (p *Plan) RunInto(ctx context.Context, dst *tensor.Tensor, operands ...*tensor.Tensor) error {
	return p.core().RunInto(ctx, dst, operands...)
}

// Accumulate is like [Plan.RunInto], but sets dst to alpha times the result plus beta times
// dst. If beta is 0, dst is not read. Both factors must be finite numbers of the result's
// dtype. For bool, a user-defined dtype or another semiring, alpha must be 1, and a beta of 1
// adds to dst with the semiring's sum.
//
// The last step applies the factors as it writes, and a plan keeps its kernels for the latest
// eight sets of factors and strides. A sliced plan computes the whole result first.
func (p *Plan) Accumulate(ctx context.Context, dst *tensor.Tensor, alpha, beta complex128, operands ...*tensor.Tensor) error {
	return p.core().Accumulate(ctx, dst, alpha, beta, operands...)
}

// RunScaled is like [Plan.Run], for results that would overflow or underflow. The
// result is mantissa times 2^exponent, and its dtype must be real or complex. The
// largest finite real or imaginary part of the mantissa is at least 0.5 and below
// 1 in magnitude. If there is none but 0, the exponent is 0.
//
// The result is as accurate as if the dtype's exponent had no bounds. Tensors are
// rescaled by powers of two, which is exact. If underflow may still have changed a
// slice's result, that slice is computed again, with an exponent for each element
// on the steps that need one. Only the mantissa itself is limited by the dtype: an
// element that is below the largest by more than the dtype's range is 0. Slices are
// added in that form, so it is an error if their largest elements cancel and leave
// such small ones.
//
// An operand that must be rescaled is copied, and a slice that is computed again takes
// several times its share of [Plan.PeakMemory]. On a device, each step waits for its
// largest and smallest elements.
func (p *Plan) RunScaled(ctx context.Context, operands ...*tensor.Tensor) (mantissa *tensor.Tensor, exponent int, err error) {
	return p.core().RunScaled(ctx, operands...)
}

// SavedPlan is a path and slices from [Plan.Save], for [Options]. It suits every
// contraction of the same network: the operands must be in the same order, and
// joined by labels of the same sizes. The names of labels, the order of axes,
// diagonals, axes of size 1 and dtypes do not matter.
type SavedPlan contract.SavedPlan

// Save writes the plan to a file as [WritePlan] does. An existing file is replaced whole
// or not at all.
func (p *Plan) Save(ctx context.Context, path string) error {
	return atomicfile.Write(ctx, path, func(w io.Writer) error { return WritePlan(w, p) })
}

// WritePlan writes a plan's network, path and slices, as JSON.
func WritePlan(w io.Writer, p *Plan) error {
	text, err := p.core().Marshal()
	if err == nil {
		_, err = w.Write(append(text, '\n'))
	}
	return err
}

// LoadPlan reads a file from [Plan.Save]. [NewPlan] checks it against a network.
func LoadPlan(path string) (*SavedPlan, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it is only read
	s, err := ReadPlan(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// ReadPlan is like [LoadPlan] for what [WritePlan] wrote.
func ReadPlan(r io.Reader) (*SavedPlan, error) {
	s, err := contract.ReadPlan(r)
	return (*SavedPlan)(s), err
}
