package graph

import (
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// Convert returns v in a dtype that its own promotes to. For any other, use [Value.Cast].
func (v *Value) Convert(dtype tensor.DType) *Value {
	if dtype.Valid() && tensor.Promote(v.DType(), dtype) != dtype {
		return Fail("convert", errorf(tensor.ErrDType, "%v does not promote to %v; use Cast to lose information", v.DType(), dtype), v)
	}
	return v.Cast(dtype)
}

// Cast returns v in another dtype, and may lose precision, range or the imaginary
// part, as tensor.Tensor.Cast describes.
func (v *Value) Cast(dtype tensor.DType) *Value {
	if v.Err() == nil && v.DType() == dtype && !v.weak {
		return v
	}
	result := Apply(cast{dtype}, v)
	if result.err == nil && v.isLiteral() {
		return result.asLiteral(result.data, false)
	}
	return result
}

type cast struct{ to tensor.DType }

func (cast) Name() string { return "cast" }

func (c cast) Attrs() []Attr { return []Attr{{"to", c.to}} }

// AppendKey implements lower.Keyed.
func (c cast) AppendKey(key []byte) []byte { return lower.AppendInts(key, int(c.to)) }

func (c cast) Infer(in []Meta) ([]Meta, error) {
	if err := checkCount(in, 1, 1); err != nil {
		return nil, err
	}
	if !c.to.Valid() || c.to.IsUserDefined() || in[0].DType.IsUserDefined() {
		return nil, errorf(tensor.ErrDType, "there is no cast from %v to %v", in[0].DType, c.to)
	}
	return []Meta{{c.to, in[0].Extents}}, nil
}

// Fuses implements lower.Elementwise.
func (cast) Fuses(tensor.DType) bool { return true }

// Emit implements lower.Elementwise.
func (c cast) Emit(e *lower.Expr, in []lower.Ref) lower.Ref { return e.Cast(in[0], c.to) }

func (c cast) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	return lowerElementwise(c, b, in, out[0].Shape)
}

func (cast) Transpose(in, cotangents []*Value, _ []bool) ([]*Value, error) {
	return only(cotangents[0].Cast(in[0].DType()), 1)
}

func (c cast) Batch(in []*Value, _ []bool) ([]*Value, error) { return ApplyAll(c, in...) }
