package contract

import (
	"context"
	"errors"
	"fmt"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// update is the factors of dst = alpha * result + beta * dst.
type update struct{ alpha, beta complex128 }

func (u update) of(p dotgeneral.Problem) dotgeneral.Problem {
	p.Alpha, p.Beta = new(u.alpha), u.beta
	return p
}

// Accumulate is like RunInto, but sets dst to alpha times the result plus beta times dst.
func (p *Plan) Accumulate(ctx context.Context, dst *tensor.Tensor, alpha, beta complex128, operands ...*tensor.Tensor) error {
	if alpha == 1 && beta == 0 {
		return p.RunInto(ctx, dst, operands...)
	}
	to, err := p.checkInto(dst, operands)
	if err != nil {
		return err
	}
	u := update{alpha, beta}
	if p.loop == nil {
		var room [16]*tensor.Tensor
		err := p.updateInPlace(ctx, append(append(room[:0], operands...), dst), to, u)
		// Once kernels have run, dst may have changed, and it is too late for a smaller plan.
		if _, begun := errors.AsType[*lower.KernelError](err); err == nil || begun || p.Memory != nil {
			return err
		}
		if p, err = p.Shrink(ctx, err, 0); err != nil {
			return err
		}
	}
	return p.updateAfter(ctx, dst, operands, u)
}

func (p *Plan) checkUpdate(u update) error {
	if err := u.of(p.kind()).Check(p.Result.DType); err != nil {
		return fmt.Errorf("%w: %w", ErrOperand, err)
	}
	return nil
}

// updateInPlace runs a plan with no slices on the operands and the destination.
func (p *Plan) updateInPlace(ctx context.Context, inputs []*tensor.Tensor, to destination, u update) error {
	for _, prog := range p.compiled() {
		if prog.update != nil && *prog.update == u && prog.suits(inputs, to) {
			return prog.Run(ctx, nil, inputs)
		}
	}
	if err := errors.Join(p.checkUpdate(u), p.refusal()); err != nil {
		return err
	}
	b, prog := &lower.Builder{Backend: p.Backend, Context: ctx}, &program{strides: stridesOf(inputs), to: to, update: new(u)}
	arrays := make([]lower.Array, len(inputs))
	for i, t := range inputs {
		arrays[i] = b.InputLike(t)
	}
	operands, dst := arrays[:len(p.Specs)], arrays[len(p.Specs)]
	// The last step can do it only if it writes every element, and reads none.
	if to == lastInput && !p.Empty() && p.bytes(Distinct(p.Output)) == p.ResultBytes() {
		s := *p.Schedule
		s.update = prog.update
		s.Lower(b, dst, operands)
	} else {
		result := b.New(dst.DType, dst.Shape)
		p.Lower(b, result, operands)
		p.lowerUpdate(b, dst, result, u)
	}
	var err error
	if prog.Code, err = b.Finish(); err != nil {
		return err
	}
	p.remember(prog)
	return prog.Run(ctx, nil, inputs)
}

// updateAfter computes the whole result first.
func (p *Plan) updateAfter(ctx context.Context, dst *tensor.Tensor, operands []*tensor.Tensor, u update) error {
	if err := p.checkUpdate(u); err != nil {
		return err
	}
	result, _, err := p.run(ctx, operands, newTensor, nil)
	if err != nil {
		return err
	}
	b := &lower.Builder{Backend: p.Backend, Context: ctx}
	p.lowerUpdate(b, b.InputLike(dst), b.InputLike(result), u)
	code, err := b.Finish()
	if err == nil {
		err = code.Run(ctx, nil, []*tensor.Tensor{dst, result})
	}
	return errors.Join(err, result.Free())
}

func (p *Plan) lowerUpdate(b *lower.Builder, dst, result lower.Array, u update) {
	task := u.of(p.kind())
	for axis := range dst.Shape {
		task.Kept = append(task.Kept, dotgeneral.Axis{Size: dst.Shape[axis], A: result.Strides[axis], C: dst.Strides[axis]})
	}
	b.Sum(task, dst, result)
}
