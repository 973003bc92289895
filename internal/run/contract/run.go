package contract

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/lists"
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
	update  *update // or nil if the result is stored as it is
}

func array(t *tensor.Tensor) *strided.Array { return (*strided.Array)(t) }

// Run contracts operands into a new tensor, with more slices if memory is short.
func (p *Plan) Run(ctx context.Context, operands ...*tensor.Tensor) (*tensor.Tensor, error) {
	if err := p.check(operands); err != nil {
		return nil, err
	}
	result, _, err := p.run(ctx, operands, newTensor, nil)
	return result, err
}

// RunKnown is Run for operands that are known to have the plan's dtypes and shapes. It reports
// whether the plan's Footprint has changed.
func (p *Plan) RunKnown(ctx context.Context, operands []*tensor.Tensor) (result *tensor.Tensor, grown bool, err error) {
	before := p.programs.Load()
	if p.Memory != nil {
		err = checkDevice(p.Memory, operands)
	}
	if err == nil {
		result, _, err = p.run(ctx, operands, newTensor, nil)
	}
	return result, p.programs.Load() != before, err
}

// RunInto is like Run, but overwrites dst.
func (p *Plan) RunInto(ctx context.Context, dst *tensor.Tensor, operands ...*tensor.Tensor) error {
	to, err := p.checkInto(dst, operands)
	if err == nil {
		var room [16]*tensor.Tensor
		_, _, err = p.run(ctx, append(append(room[:0], operands...), dst), to, nil)
	}
	return err
}

// checkInto checks the operands and dst, and returns how a result gets there.
func (p *Plan) checkInto(dst *tensor.Tensor, operands []*tensor.Tensor) (destination, error) {
	if err := p.check(operands); err != nil {
		return 0, err
	}
	if !Fits(dst, &p.Result) {
		return 0, fmt.Errorf("%w: the destination is %v, but the result is %v", ErrOperand, dst.Spec(), p.Result)
	}
	if array(dst).ReadOnly() {
		return 0, fmt.Errorf("einsum: the destination: %w", tensor.ErrReadOnly)
	}
	if err := array(dst).On(p.Memory); err != nil {
		return 0, fmt.Errorf("einsum: the destination: %w", err)
	}
	for _, t := range operands {
		if array(dst).Overlaps(array(t), dst.DType().Size(), t.DType().Size()) {
			return overlapping, nil
		}
	}
	return lastInput, nil
}

// CheckCount fails unless the plan is for that many operands.
func (p *Plan) CheckCount(operands int) error {
	if p.Tree == nil {
		return errNoPlan
	}
	if operands != len(p.Specs) {
		return fmt.Errorf("%w: the plan is for %s, not %d", ErrOperand, Plural(len(p.Specs), "operand"), operands)
	}
	return nil
}

func (p *Plan) check(operands []*tensor.Tensor) error {
	if err := p.CheckSpecs(operands); err != nil {
		return err
	}
	return checkDevice(p.Memory, operands)
}

// CheckSpecs fails unless the operands have the plan's dtypes and shapes.
func (p *Plan) CheckSpecs(operands []*tensor.Tensor) error {
	if err := p.CheckCount(len(operands)); err != nil {
		return err
	}
	for i, t := range operands {
		if !Fits(t, &p.Specs[i]) {
			return fmt.Errorf("%w: operand %d is %v, but the plan is for %v", ErrOperand, i, t.Spec(), p.Specs[i])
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

// Fits reports whether t has the given dtype and shape.
func Fits(t *tensor.Tensor, spec *tensor.Spec) bool {
	return t.DType() == spec.DType && slices.Equal(array(t).Shape(), spec.Shape)
}

// run returns the result, unless it is given, and its exponent if the inputs are those of in.
func (p *Plan) run(ctx context.Context, inputs []*tensor.Tensor, to destination, in *balanced) (_ *tensor.Tensor, exponent int64, err error) {
	prog := p.find(inputs, to)
	if prog == nil {
		if err = p.refusal(); err == nil {
			prog, err = p.compile(ctx, stridesOf(inputs), to)
		}
	}
	var result [1]*tensor.Tensor
	switch {
	case err != nil:
	case prog.loop == nil:
		err = prog.Run(ctx, result[:], inputs)
	default:
		result[0], exponent, err = prog.loop.run(ctx, inputs, in)
	}
	if err == nil {
		return result[0], exponent, nil
	}
	// Each smaller plan has a lower limit than the last, so this ends.
	if p, err = p.Shrink(ctx, err, 0); err != nil {
		return nil, 0, err
	}
	return p.run(ctx, inputs, to, in)
}

func stridesOf(inputs []*tensor.Tensor) [][]int {
	return lists.Map(inputs, func(t *tensor.Tensor) []int { return array(t).Strides() })
}

func (p *Plan) compiled() []*program {
	if latest := p.programs.Load(); latest != nil {
		return *latest
	}
	return nil
}

func (p *Plan) find(inputs []*tensor.Tensor, to destination) *program {
	for _, prog := range p.compiled() {
		if prog.update == nil && prog.suits(inputs, to) {
			return prog
		}
	}
	return nil
}

func (prog *program) suits(inputs []*tensor.Tensor, to destination) bool {
	same := func(t *tensor.Tensor, strides []int) bool { return slices.Equal(array(t).Strides(), strides) }
	return prog.to == to && slices.EqualFunc(inputs, prog.strides, same)
}

// compile makes and remembers the program for inputs with the given strides.
func (p *Plan) compile(ctx context.Context, strides [][]int, to destination) (_ *program, err error) {
	b, prog := &lower.Builder{Backend: p.Backend, Context: ctx}, &program{strides: strides, to: to}
	operands := make([]lower.Array, len(p.Specs))
	for i, op := range p.Specs {
		operands[i] = b.Input(op.DType, op.Shape, strides[i])
	}
	if p.loop == nil && to != scaledTensor {
		prog.Code, err = p.lowerWhole(b, operands, strides, to)
	} else {
		prog.loop, err = p.anyLoop().lower(b, operands, strides, to)
		prog.Code = prog.loop.code
	}
	if err != nil {
		return nil, err
	}
	p.remember(prog)
	return prog, nil
}

func (p *Plan) remember(prog *program) {
	// If two goroutines store at once, one's program is merely compiled again.
	known := p.compiled()
	p.programs.Store(new(append([]*program{prog}, known[:min(len(known), maxPrograms-1)]...)))
}

func (s *Schedule) lowerWhole(b *lower.Builder, operands []lower.Array, strides [][]int, to destination) (*lower.Code, error) {
	given := func() lower.Array { return b.Input(s.Result.DType, s.Result.Shape, strides[len(operands)]) }
	var outputs []lower.Array
	if to == lastInput {
		s.Lower(b, given(), operands)
	} else {
		result := b.New(s.Result.DType, s.Result.Shape)
		if s.Lower(b, result, operands); to == overlapping {
			b.Copy(given(), result)
		} else {
			outputs = append(outputs, result)
		}
	}
	return b.Finish(outputs...)
}
