package tensor

import (
	"errors"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/strided"
)

// The kinds of failure, for use with [errors.Is].
var (
	// ErrShape means that sizes are negative, overflow, or do not fit together.
	ErrShape = strided.ErrShape
	// ErrIndex means that an axis, position, range or permutation does not suit the shape.
	ErrIndex = strided.ErrIndex
	// ErrDType means that an element type is unknown or not the one required.
	ErrDType = errors.New("tensor: invalid dtype")
	// ErrReadOnly means that a write went through a broadcast view, or to the data of a graph value.
	ErrReadOnly = strided.ErrReadOnly
	// ErrDevice means that a tensor is not where it is needed: it is on a device and
	// not the host, or the reverse, or on another device, or it has been freed.
	ErrDevice = strided.ErrDevice
	// ErrNil means that a tensor is nil or the zero value.
	ErrNil = strided.ErrNil
	// ErrNoMemory means that the process, or a device, cannot get the memory needed.
	// The error is a [*MemoryError].
	ErrNoMemory = hostmem.ErrNoMemory
)

// MemoryError is the error behind [ErrNoMemory], for use with [errors.As].
// Its fields Need and Available are float64 counts of bytes.
type MemoryError = hostmem.Error
