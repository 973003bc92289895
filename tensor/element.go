package tensor

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/tfx/tfx/internal/base/elem"
)

// Element is the set of Go types that have a built-in [DType].
type Element interface {
	bool | int32 | int64 | float32 | float64 | complex64 | complex128
}

// ParseDType returns the DType whose String is name.
func ParseDType(name string) (DType, error) {
	var names []string
	for d := Bool; d.Valid(); d++ {
		if d.String() == name {
			return d, nil
		}
		names = append(names, d.String())
	}
	return 0, fmt.Errorf("%w: %q is not one of %s", ErrDType, name, strings.Join(names, ", "))
}

// dtypeOf returns T's DType, or 0 if it has none.
func dtypeOf[T any]() DType { return DType(elem.Number[T]()) }

func sizeOf[T any]() int {
	var v T
	return int(unsafe.Sizeof(v))
}
