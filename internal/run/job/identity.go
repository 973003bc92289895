package job

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/tensor"
)

// Identity is what a job computes. Only sums of one identity may be added up.
type Identity struct {
	Contraction string              `json:"contraction"` // a digest of the labels, shapes and dtypes
	Slicing     string              `json:"slicing"`     // of the path, and of how slices are numbered
	Operands    []string            `json:"operands"`    // of each one's elements
	Cotangent   string              `json:"cotangent,omitzero"`
	Gradients   bool                `json:"gradients,omitzero"`
	Scaled      bool                `json:"scaled,omitzero"`
	Semiring    dotgeneral.Semiring `json:"semiring,omitzero"`
	Constant    []int               `json:"constant,omitzero"` // the real or complex operands that get no gradient
}

// differs says how a job of this identity differs from another, or returns "".
func (id *Identity) differs(other *Identity) string {
	switch {
	case id.Contraction != other.Contraction || len(id.Operands) != len(other.Operands):
		return "another expression, or other shapes or dtypes"
	case id.Semiring != other.Semiring:
		return fmt.Sprintf("the semiring %v, not %v", id.Semiring, other.Semiring)
	case id.Scaled && !other.Scaled:
		return "a scaled result"
	case id.Scaled != other.Scaled:
		return "a result that is not scaled"
	case id.Gradients && !other.Gradients:
		return "gradients too"
	case id.Gradients != other.Gradients:
		return "no gradients"
	case !slices.Equal(id.Constant, other.Constant):
		return "the gradients of other operands"
	case id.Cotangent != other.Cotangent:
		return "another cotangent"
	case id.Slicing != other.Slicing:
		return "another path or other slices"
	}
	for i := range id.Operands {
		if id.Operands[i] != other.Operands[i] {
			return fmt.Sprintf("other values in operand %d", i)
		}
	}
	return ""
}

func digest(h hash.Hash) string { return hex.EncodeToString(h.Sum(nil)[:16]) }

// describe returns a digest of values as they print.
func describe(values ...any) string {
	h := sha256.New()
	_, _ = fmt.Fprintln(h, values...) // a hash does not fail
	return digest(h)
}

// digestOf returns a digest of a tensor's elements in row-major order, so that
// its strides do not matter.
func digestOf(ctx context.Context, t *tensor.Tensor) (string, error) {
	t, err := device.Download(t)
	if err != nil {
		return "", err
	}
	h := sha256.New()
	err = feed(ctx, h, (*tensor.Tensor)((*strided.Array)(t).Transposed()))
	return digest(h), err
}

// feed writes t in column-major order, a little at a time.
func feed(ctx context.Context, h hash.Hash, t *tensor.Tensor) (err error) {
	const most = 1 << 18
	if t.Len() <= most {
		if !(*strided.Array)(t).IsColMajor() {
			if t, err = t.Clone(); err != nil {
				return err
			}
		}
		h.Write(scaled.Bytes(t))
		return ctx.Err()
	}
	var axis, size int
	for axis, size = range slices.Backward(t.Shape()) {
		if size > 1 {
			break
		}
	}
	for _, half := range [][2]int{{0, size / 2}, {size / 2, size}} {
		part, err := t.Slice(axis, half[0], half[1], 1)
		if err == nil {
			err = feed(ctx, h, part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
