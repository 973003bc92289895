package kernel

import (
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// algebra is a semiring on a dtype.
type algebra struct {
	semiring dotgeneral.Semiring
	dtype    tensor.DType
}

// FamilyIn returns the kernels for a semiring on a dtype that it takes.
func (s *Set) FamilyIn(semiring dotgeneral.Semiring, dtype tensor.DType) *Family {
	if semiring == dotgeneral.Ordinary {
		return s.Family(dtype)
	}
	if f := s.semirings[algebra{semiring, dtype}]; f != nil {
		return f
	}
	f := scalarFamily(ringOf(semiring, dtype).block, 4, 4)
	f.Extra = 15
	return f
}
