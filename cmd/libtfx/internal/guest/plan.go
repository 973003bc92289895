package guest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"unicode"
	"unsafe"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// What an einsum.Plan leaves out of its prediction, in seconds.
const (
	perOperand    = 5e-6  // to prepare kernels for new strides
	perResultByte = 1e-10 // to fill a result that no step writes, as around a diagonal
	// scaledFactor allows for a scaled run that must be done again, step by step.
	scaledFactor = 20
)

// Plan is an einsum.Plan, with what each call would otherwise ask of it.
type Plan struct {
	plan        *einsum.Plan
	dtypes      []tensor.DType // of the operands
	result      tensor.Spec
	resultBytes float64
	seconds     float64

	key    []byte // in the cache, if it is there
	weight atomic.Int64
}

// NewPlan plans a contraction of arrays like operands.
func NewPlan(poll Poll, text string, operands []Array, o Options) (p *Plan, err error) {
	opts, err := o.forPlan()
	if err != nil {
		return nil, err
	}
	err = watch(poll, func(ctx context.Context) (err error) {
		p, err = newPlan(ctx, text, operands, opts)
		return err
	})
	return p, err
}

func newPlan(ctx context.Context, text string, operands []Array, opts einsum.Options) (*Plan, error) {
	all, err := specs(operands)
	if err != nil {
		return nil, err
	}
	expr, err := einsum.Parse(text)
	if err != nil {
		return nil, err
	}
	plan, err := einsum.NewPlan(ctx, expr, all, opts)
	if err != nil {
		return nil, err
	}
	p := &Plan{plan: plan, dtypes: lists.Map(all, func(s tensor.Spec) tensor.DType { return s.DType }), result: plan.Result()}
	p.resultBytes = hostmem.Bytes(p.result.Shape, p.result.DType.Size())
	p.seconds = plan.Seconds() + perOperand*float64(len(all)) + perResultByte*p.resultBytes
	return p, nil
}

// Result returns the dtype and shape of the result, which the caller must not change. It fails if
// there is no room for that: the caller's allocator would grant it, and the system kill the writer.
func (p *Plan) Result() (tensor.Spec, error) {
	if p.resultBytes >= hostmem.Large {
		if err := hostmem.Check(p.resultBytes); err != nil {
			return tensor.Spec{}, fmt.Errorf("einsum: the result, %v: %w", p.result, err)
		}
	}
	return p.result, nil
}

// views returns the operands as tensors. It checks only the dtypes, for which the plan has no error of their own.
func (p *Plan) views(operands []Array) (all []*tensor.Tensor, err error) {
	all = make([]*tensor.Tensor, len(operands))
	for i := range operands {
		if all[i], err = operands[i].view(); err != nil {
			return nil, fmt.Errorf("operand %d: %w", i, err)
		}
		if i < len(p.dtypes) && all[i].DType() != p.dtypes[i] {
			return nil, fmt.Errorf("%w: operand %d is %v, but the plan is for %v", tensor.ErrDType, i, all[i].DType(), p.dtypes[i])
		}
	}
	return all, nil
}

// Run contracts operands into result. If exponent is not nil, the result is scaled.
func (p *Plan) Run(poll Poll, operands []Array, result *Array, exponent *int64) error {
	inputs, err := p.views(operands)
	if err != nil {
		return err
	}
	dst, err := result.destination("the result", &p.result)
	switch {
	case err != nil:
		return err
	case exponent == nil && p.seconds < brief:
		return p.runInto(context.Background(), dst, inputs)
	case exponent == nil:
		return watch(poll, func(ctx context.Context) error { return p.runInto(ctx, dst, inputs) })
	case scaledFactor*p.seconds < brief:
		return p.runScaled(context.Background(), result, exponent, inputs)
	}
	return watch(poll, func(ctx context.Context) error { return p.runScaled(ctx, result, exponent, inputs) })
}

func (p *Plan) runInto(ctx context.Context, dst *tensor.Tensor, inputs []*tensor.Tensor) error {
	plan := p.plan
	// The system does not count a new destination until it is written, so leave room for it.
	// If there is none, it may be in memory already, and the run's own check decides.
	if p.resultBytes >= hostmem.Large && plan.PeakMemory() > p.resultBytes {
		if fitted, err := plan.Fit(ctx, 0); err == nil {
			plan = fitted
		}
	}
	return plan.RunInto(ctx, dst, inputs...)
}

func (p *Plan) runScaled(ctx context.Context, dst *Array, exponent *int64, inputs []*tensor.Tensor) error {
	mantissa, e, err := p.plan.RunScaled(ctx, inputs...)
	if err != nil {
		return err
	}
	*exponent = int64(e)
	return deliver(ctx, dst, mantissa)
}

// Gradients is like Run, and also writes each of the gradients that has a dtype.
func (p *Plan) Gradients(poll Poll, operands []Array, cotangent, result *Array, gradients []Array, exponent *int64) error {
	inputs, err := p.views(operands)
	if err != nil {
		return err
	}
	if _, err := result.destination("the result", &p.result); err != nil {
		return err
	}
	job := einsum.Job{Scaled: exponent != nil}
	if job.Cotangent, err = cotangent.view(); err != nil {
		return fmt.Errorf("the cotangent: %w", err)
	}
	for i := range gradients {
		if gradients[i].DType == 0 {
			continue
		}
		job.Wanted = append(job.Wanted, i)
		if _, err := gradients[i].destination(fmt.Sprint("gradient ", i), new(inputs[i].Spec())); err != nil {
			return err
		}
	}
	if job.Wanted == nil {
		return errors.New("no gradient is wanted")
	}
	return watch(poll, func(ctx context.Context) error {
		outcome, err := job.Run(ctx, p.plan, inputs...)
		if err != nil {
			return err
		}
		if exponent != nil {
			*exponent = int64(outcome.Exponent)
		}
		for _, i := range job.Wanted {
			if err := deliver(ctx, &gradients[i], outcome.Gradients[i]); err != nil {
				return err
			}
		}
		return deliver(ctx, result, outcome.Value)
	})
}

// Assignment writes the value of each label in the best term.
func (p *Plan) Assignment(poll Poll, operands []Array, values []int) error {
	inputs, err := p.views(operands)
	if err != nil {
		return err
	}
	if labels := len(p.plan.Labels()); labels != len(values) {
		return fmt.Errorf("there is room for %d values, but the plan has %d labels", len(values), labels)
	}
	return watch(poll, func(ctx context.Context) error {
		best, err := p.plan.Assignment(ctx, inputs...)
		copy(values, best)
		return err
	})
}

// deliver copies a tensor to the caller's memory, by the einsum that changes nothing.
func deliver(ctx context.Context, dst *Array, src *tensor.Tensor) error {
	var term []byte
	for axis := range src.Rank() {
		term = append(term, string(rune(unicode.MaxLatin1+1+axis))...)
	}
	bytes := lists.Map(src.Strides(), func(stride int) int { return stride * src.DType().Size() })
	from := Array{(*strided.Array)(src).Data(), int32(src.DType()), int32(src.Rank()), unsafe.SliceData(src.Shape()), unsafe.SliceData(bytes)}
	return Einsum(contextPoll{ctx}, term, []Array{from}, dst)
}
