// Package device defines what a back end must do to run contractions and graphs.
//
// A back end prepares a [Kernel] for fixed sizes, strides and dtypes, once, and
// the kernel then runs on any data. Most programs only choose a back end, such
// as the one in package cpu, and pass it to package einsum. If it has a [Memory]
// of its own, they move tensors with [Upload] and [Download]; nothing else moves them.
package device

import (
	"context"
	"unsafe"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// Backend prepares kernels. It is safe for concurrent use.
//
// In Dot and Sum, each operand's dtype must promote to that of the result, in which all
// arithmetic is done. Integers wrap. For bool, the product is AND and the sum OR.
//
// For a task that is well formed but beyond it, such as one with a dtype that it lacks or a
// [Func] that it does not know, a method returns an error that matches [errors.ErrUnsupported].
// It must do so here and not in [Kernel.Run], so that a program fails when it is bound.
// A malformed task, a lack of memory or a fault of the device is not such a case. The error
// reaches the caller wrapped: tfx never turns to another back end by itself.
type Backend interface {
	// Dot prepares the contraction p of operands of dtypes a and b. If p is not plain,
	// the kernel must come from [Attest]; callers check that with the function [Dot].
	Dot(p dotgeneral.Problem, dst, a, b tensor.DType) (Kernel, error)

	// Sum prepares C[i] = sum over p of A[i, p], where i runs over kept and p
	// over summed. The axes' B steps are ignored. With no summed axis it is a
	// strided copy, and with one of size 0 it writes zeros. A sum in another semiring,
	// or with alpha and beta, is a Dot whose B is that semiring's One.
	Sum(kept, summed []dotgeneral.Axis, dst, src tensor.DType) (Kernel, error)

	// Map prepares an elementwise expression, with or without a reduction.
	Map(m Map) (Kernel, error)

	// Rates returns about how fast Dot is in a dtype, for problems of p's kind, whose axes it
	// ignores. Paths and slices are chosen by it, so it must not vary from run to run. If it
	// is zero, the CPU's rates are used.
	Rates(p dotgeneral.Problem, dst tensor.DType) pathopt.Rates
}

// Kernel is a prepared operation. It is safe for concurrent use.
type Kernel interface {
	// Run computes the result into dst, which must not overlap an operand and
	// need not be initialized, unless a Beta is to multiply it. Each pointer is to the element at index 0 of its
	// tensor. Run does not keep operands. If ctx is cancelled, it soon returns
	// its error and leaves dst partly written. See [Memory] for a kernel on a device.
	Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error

	// Memory returns about how many bytes the kernel holds for as long as it
	// lives, and how many more each call of Run works in.
	Memory() (held, workspace int)
}
