package contract

import (
	"fmt"
	"math"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// CheckOrdinary fails if the contraction is in a semiring, which lacks the given thing.
func (b *Binding) CheckOrdinary(lacked string) error {
	if b.Semiring != dotgeneral.Ordinary {
		return fmt.Errorf("%w: a contraction in the semiring %v has no %s", ErrOperand, b.Semiring, lacked)
	}
	return nil
}

// widens reports whether tensor id is an operand of integers whose extremes stand for the
// infinities, in a dtype that is not the result's. A kernel would read those as numbers, so
// such an operand is converted by a step of its own.
func (b *Binding) widens(id int) bool {
	return (b.Semiring == dotgeneral.MaxPlus || b.Semiring == dotgeneral.MinPlus) &&
		id < len(b.Specs) && b.Specs[id].DType.IsInteger() && b.Specs[id].DType != b.Result.DType
}

// widen adds the step that converts src, and keeps its infinities.
func (s *Schedule) widen(b *lower.Builder, dst, src view) {
	shape := s.Shape(src.labels)
	e := b.Expr(shape)
	zero := func(s dotgeneral.Semiring, dtype tensor.DType) lower.Ref {
		t, err := s.Zero(dtype)
		if b.Fail(err); err != nil {
			t = tensor.Scalar(math.NaN())
		}
		return e.Load(b.Static(t))
	}
	x := e.Load(src.array.View(shape, src.strides, 0))
	wide := e.Cast(x, dst.array.DType)
	for _, tropical := range []dotgeneral.Semiring{dotgeneral.MaxPlus, dotgeneral.MinPlus} {
		wide = e.Apply(device.Select, e.Apply(device.Equal, x, zero(tropical, x.DType)), zero(tropical, wide.DType), wide)
	}
	e.StoreIn(dst.array.View(shape, dst.strides, 0), wide)
}
