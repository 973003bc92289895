// Package tensor stores dense multidimensional arrays. It does no arithmetic.
//
// A [Tensor] knows its element type at run time, and is what the rest of the
// module takes and returns. A [Dense] knows it at compile time, gives typed
// access to the elements, and can store any Go type. [As] and [Dense.Tensor]
// convert between the two without copying.
//
// # Memory order
//
// A tensor that this package allocates is compact and column-major: the first
// index varies fastest. A view has any strides. Every function that takes or
// returns a flat slice names its order, and row-major data comes in as a view.
//
// # Views
//
// Transpose, Slice, Index, ExtractDiag and Broadcast share their receiver's memory,
// so a write through one is seen through the other. Shapes and strides never
// change. A tensor may be read from many goroutines while none writes to it.
//
// # Devices
//
// A Tensor from device.Upload, and any computed from it, is in the memory of a
// device. It has a shape, strides and views like any other, but whatever reads or
// writes its elements on the host fails with [ErrDevice], as does a Reshape that
// must copy. device.Download brings it back.
//
// # Errors
//
// Bad arguments give errors that match [ErrShape], [ErrIndex], [ErrDType],
// [ErrReadOnly], [ErrDevice], [ErrNil] or [ErrNoMemory] under [errors.Is]. A nil or
// zero tensor has no axes and no elements, and its methods that can fail return ErrNil.
package tensor
