package graph

import (
	"slices"

	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// ExtractDiag returns the elements whose positions on axes a and b, which must have
// the same size, are equal. It keeps axis a and drops axis b.
func (v *Value) ExtractDiag(a, b int) *Value { return Apply(extractDiag{a, b}, v) }

type extractDiag struct{ keep, drop int }

func (extractDiag) Name() string { return "extract_diag" }

func (d extractDiag) Attrs() []Attr { return []Attr{{"keep", d.keep}, {"drop", d.drop}} }

func (d extractDiag) Infer(in []Meta) ([]Meta, error) {
	if err := checkOne(in, d.keep, d.drop); err != nil {
		return nil, err
	}
	x, ok := in[0].Extents[d.keep].Unify(in[0].Extents[d.drop])
	if !ok {
		return nil, errorf(tensor.ErrShape, "axes %d and %d differ in size", d.keep, d.drop)
	}
	out := in[0].with(d.keep, x)
	out[0].Extents = without(out[0].Extents, d.drop)
	return out, nil
}

func (d extractDiag) Lower(_ *lower.Builder, in []lower.Array, _ []tensor.Spec) []lower.Array {
	return []lower.Array{in[0].Diagonal(d.keep, d.drop)}
}

func (d extractDiag) Transpose(_, cotangents []*Value, _ []bool) ([]*Value, error) {
	if d.keep > d.drop {
		d.keep--
	}
	return only(cotangents[0].EmbedDiag(d.keep, d.drop), 1)
}

func (d extractDiag) Batch(in []*Value, _ []bool) ([]*Value, error) { return ApplyAll(d, in...) }

// EmbedDiag inserts a new axis, which becomes axis b of the result, that repeats
// v's axis a. Elements off that diagonal are zero.
func (v *Value) EmbedDiag(a, b int) *Value { return Apply(embedDiag{a, b}, v) }

type embedDiag struct{ repeat, insert int }

func (embedDiag) Name() string { return "embed_diag" }

func (d embedDiag) Attrs() []Attr { return []Attr{{"repeat", d.repeat}, {"insert", d.insert}} }

func (d embedDiag) Infer(in []Meta) ([]Meta, error) {
	if err := checkOne(in, d.repeat); err != nil {
		return nil, err
	}
	if d.insert < 0 || d.insert > in[0].Rank() {
		return nil, errorf(tensor.ErrIndex, "the result has no axis %d", d.insert)
	}
	out := in[0].clone()
	out.Extents = slices.Insert(out.Extents, d.insert, out.Extents[d.repeat])
	return []Meta{out}, nil
}

// repeated returns the axis of the result that the new one repeats.
func (d embedDiag) repeated() int {
	if d.repeat >= d.insert {
		return d.repeat + 1
	}
	return d.repeat
}

func (d embedDiag) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	dst := b.New(out[0].DType, out[0].Shape)
	b.Zero(dst)
	b.Copy(dst.Diagonal(d.repeated(), d.insert), in[0])
	return []lower.Array{dst}
}

func (d embedDiag) Transpose(_, cotangents []*Value, _ []bool) ([]*Value, error) {
	return only(cotangents[0].ExtractDiag(d.repeated(), d.insert), 1)
}

func (d embedDiag) Batch(in []*Value, _ []bool) ([]*Value, error) { return ApplyAll(d, in...) }
