// Package vet has the checks that every back end makes of its tasks.
package vet

import (
	"fmt"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// Contraction fails unless p is well formed, and each operand promotes to dst.
func Contraction(p dotgeneral.Problem, dst tensor.DType, operands ...tensor.DType) error {
	for _, src := range operands {
		if !dst.Valid() || tensor.Promote(dst, src) != dst {
			return fmt.Errorf("%w: an operand of %v does not promote to a result of %v", tensor.ErrDType, src, dst)
		}
	}
	return p.Check(dst)
}
