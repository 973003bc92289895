package strided

import (
	"errors"
	"fmt"
)

// The kinds of failure. Package tensor exports and documents them.
var (
	ErrNil      = errors.New("tensor: nil or uninitialized tensor")
	ErrShape    = errors.New("tensor: invalid shape")
	ErrIndex    = errors.New("tensor: invalid index")
	ErrDevice   = errors.New("tensor: wrong device")
	ErrReadOnly = errors.New("tensor: a broadcast view is read-only; clone it to write")
)

func errorf(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
}
