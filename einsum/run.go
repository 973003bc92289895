package einsum

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// maxPrograms is how many sets of strides a plan remembers.
const maxPrograms = 8

// destination is where a program puts its result.
type destination int

const (
	newTensor    destination = iota
	lastInput                // the tensor that follows the operands
	overlapping              // the same, through a temporary
	scaledTensor             // a new tensor, and an exponent
)

// program is a plan lowered for one set of strides.
type program struct {
	*lower.Code
	loop    *loopCode // if not nil, it runs the code
	strides [][]int   // of each input
	to      destination
}

func array(t *tensor.Tensor) *strided.Array { return (*strided.Array)(t) }

// Run contracts operands, which must have the plan's dtypes and shapes, into a
// new column-major tensor. If the machine has too little memory for the plan, it
// follows the one from [Plan.Fit], or fails before it starts as that does.
//
// If the plan's back end has memory of its own, the operands must be there, and so is
// the result. Run then returns once the work is queued.
func (p *Plan) Run(ctx context.Context, operands ...*tensor.Tensor) (*tensor.Tensor, error) {
	if err := p.check(operands); err != nil {
		return nil, err
	}
	result, _, err := p.run(ctx, operands, newTensor, nil)
	return result, err
}

// RunInto is like Run, but overwrites dst, which must have the result's dtype
// and shape and may have any strides. If dst shares memory with an operand, the
// result goes through a temporary. After a cancellation, dst is undefined.
func (p *Plan) RunInto(ctx context.Context, dst *tensor.Tensor, operands ...*tensor.Tensor) error {
	if err := p.check(operands); err != nil {
		return err
	}
	if !fits(dst, &p.schedule.result) {
		return fmt.Errorf("%w: the destination is %v, but the result is %v", ErrOperand, dst.Spec(), p.schedule.result)
	}
	if array(dst).ReadOnly() {
		return fmt.Errorf("einsum: the destination: %w", tensor.ErrReadOnly)
	}
	if err := array(dst).On(p.memory); err != nil {
		return fmt.Errorf("einsum: the destination: %w", err)
	}
	to := lastInput
	for _, t := range operands {
		if array(dst).Overlaps(array(t), dst.DType().Size(), t.DType().Size()) {
			to = overlapping
		}
	}
	var room [16]*tensor.Tensor
	_, _, err := p.run(ctx, append(append(room[:0], operands...), dst), to, nil)
	return err
}

func (p *Plan) checkCount(operands int) error {
	if p == nil || p.schedule == nil {
		return errNoPlan
	}
	if operands != len(p.operands) {
		return fmt.Errorf("%w: the plan is for %s, not %d", ErrOperand, count(len(p.operands), "operand"), operands)
	}
	return nil
}

func (p *Plan) check(operands []*tensor.Tensor) error {
	if err := p.checkSpecs(operands); err != nil {
		return err
	}
	return checkDevice(p.memory, operands)
}

func (p *Plan) checkSpecs(operands []*tensor.Tensor) error {
	if err := p.checkCount(len(operands)); err != nil {
		return err
	}
	for i, t := range operands {
		if !fits(t, &p.operands[i]) {
			return fmt.Errorf("%w: operand %d is %v, but the plan is for %v", ErrOperand, i, t.Spec(), p.operands[i])
		}
	}
	return nil
}

// checkDevice fails unless all operands are in memory m, where nil is the host's.
func checkDevice(m device.Memory, operands []*tensor.Tensor) error {
	for i, t := range operands {
		if m == nil && array(t).Buffer() == nil {
			continue
		}
		if err := array(t).On(m); err != nil {
			return fmt.Errorf("einsum: operand %d: %w", i, err)
		}
	}
	return nil
}

func fits(t *tensor.Tensor, spec *tensor.Spec) bool {
	return t.DType() == spec.DType && slices.Equal(array(t).Shape(), spec.Shape)
}

// run returns the result, unless it is given, and its exponent if the inputs are those of scaled.
func (p *Plan) run(ctx context.Context, inputs []*tensor.Tensor, to destination, scaled *balanced) (_ *tensor.Tensor, exponent int64, err error) {
	prog := p.find(inputs, to)
	if prog == nil {
		prog, err = p.prepare(ctx, inputs, to)
	}
	var result [1]*tensor.Tensor
	switch {
	case err != nil:
	case prog.loop == nil:
		err = prog.Run(ctx, result[:], inputs)
	default:
		result[0], exponent, err = prog.loop.run(ctx, inputs, scaled)
	}
	if err == nil {
		return result[0], exponent, nil
	}
	// Each stand-in has a lower limit than the last, so this ends.
	if p, err = p.shrink(ctx, err, 0); err != nil {
		return nil, 0, err
	}
	return p.run(ctx, inputs, to, scaled)
}

func (p *Plan) prepare(ctx context.Context, inputs []*tensor.Tensor, to destination) (*program, error) {
	if err := p.refusal(); err != nil {
		return nil, err
	}
	return p.compile(ctx, stridesOf(inputs), to)
}

func stridesOf(inputs []*tensor.Tensor) [][]int {
	strides := make([][]int, len(inputs))
	for i, t := range inputs {
		strides[i] = array(t).Strides()
	}
	return strides
}

func (p *Plan) compiled() []*program {
	if latest := p.programs.Load(); latest != nil {
		return *latest
	}
	return nil
}

func (p *Plan) find(inputs []*tensor.Tensor, to destination) *program {
	same := func(t *tensor.Tensor, strides []int) bool { return slices.Equal(array(t).Strides(), strides) }
	for _, prog := range p.compiled() {
		if prog.to == to && slices.EqualFunc(inputs, prog.strides, same) {
			return prog
		}
	}
	return nil
}

// compile makes and remembers the program for inputs with the given strides.
func (p *Plan) compile(ctx context.Context, strides [][]int, to destination) (*program, error) {
	b, prog := &lower.Builder{Backend: p.backend, Context: ctx}, &program{strides: strides, to: to}
	l, err := p.loop, error(nil)
	if l == nil && to == scaledTensor {
		l = p.schedule.loop()
	}
	if l == nil {
		prog.Code, err = p.lower(b, strides, to)
	} else {
		prog.loop, err = l.lower(b, p.operands, strides, to)
		prog.Code = prog.loop.code
	}
	if err != nil {
		return nil, err
	}
	// If two goroutines store at once, one's program is merely compiled again.
	known := p.compiled()
	p.programs.Store(new(append([]*program{prog}, known[:min(len(known), maxPrograms-1)]...)))
	return prog, nil
}

func (p *Plan) lower(b *lower.Builder, strides [][]int, to destination) (*lower.Code, error) {
	s := p.schedule
	operands := make([]lower.Array, len(p.operands))
	for i, op := range p.operands {
		operands[i] = b.Input(op.DType, op.Shape, strides[i])
	}
	given := func() lower.Array { return b.Input(s.result.DType, s.result.Shape, strides[len(operands)]) }
	var outputs []lower.Array
	if to == lastInput {
		s.lower(b, given(), operands)
	} else {
		result := b.New(s.result.DType, s.result.Shape)
		if s.lower(b, result, operands); to == overlapping {
			b.Copy(given(), result)
		} else {
			outputs = append(outputs, result)
		}
	}
	return b.Finish(outputs...)
}
