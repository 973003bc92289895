//go:build unix

package main

// #include <stdlib.h>
// #include "tfx.h"
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/tfx/tfx/cmd/libtfx/internal/guest"
)

// These compile only if guest.Array has the size of tfx_array.
var (
	_ [unsafe.Sizeof(guest.Array{}) - C.sizeof_tfx_array]struct{}
	_ [C.sizeof_tfx_array - unsafe.Sizeof(guest.Array{})]struct{}
)

// slice takes NULL to be empty, which leaves the complaint to whatever counts the elements.
func slice[T any](first *T, n C.size_t) []T {
	if first == nil {
		return nil
	}
	return unsafe.Slice(first, n)
}

func array(a *C.tfx_array) *guest.Array { return (*guest.Array)(unsafe.Pointer(a)) }

func arrays(first *C.tfx_array, n C.size_t) []guest.Array { return slice(array(first), n) }

// borrow returns the bytes of a C string, with no copy.
func borrow(s *C.char) []byte {
	first, n := (*byte)(unsafe.Pointer(s)), 0
	for first != nil && *(*byte)(unsafe.Add(unsafe.Pointer(first), n)) != 0 {
		n++
	}
	return unsafe.Slice(first, n)
}

func options(o *C.tfx_options) guest.Options {
	if o == nil {
		return guest.Options{}
	}
	return guest.Options{
		Optimizer: C.GoString(o.optimizer), Minimize: C.GoString(o.minimize), Semiring: C.GoString(o.semiring),
		Seconds: float64(o.seconds), Seed: uint64(o.seed), Runs: uint(o.runs),
		MaxSize: float64(o.max_size), MaxMemory: float64(o.max_memory),
		Path: slice((*int32)(o.path), o.path_length), Sliced: slice((*int32)(o.sliced), o.sliced_length),
	}
}

func storeSpec(spec *C.tfx_spec, p *guest.Plan) error {
	if spec == nil {
		return guest.ErrNull
	}
	result, err := p.Result()
	if err != nil {
		return err
	}
	if len(result.Shape) > len(spec.shape) {
		return fmt.Errorf("the result has %d axes, and the limit is %d", len(result.Shape), len(spec.shape))
	}
	spec.dtype, spec.rank = C.int32_t(result.DType), C.int32_t(len(result.Shape))
	for axis, n := range result.Shape {
		spec.shape[axis] = C.ptrdiff_t(n)
	}
	return nil
}

// storeTree copies a tree to C's heap.
func storeTree(to *C.tfx_tree, t guest.Tree) {
	*to = C.tfx_tree{log2_flops: C.double(t.Log2Flops), log2_size: C.double(t.Log2Size), peak_memory: C.double(t.PeakMemory)}
	to.path, to.path_length = export(t.Path)
	to.sliced, to.sliced_length = export(t.Sliced)
	to.labels, to.labels_length = export(t.Labels)
	if t.Text != "" {
		to.text = C.CString(t.Text)
	}
}

func export(list []int) (*C.int32_t, C.size_t) {
	if len(list) == 0 {
		return nil, 0
	}
	n := C.size_t(len(list))
	copied := unsafe.Slice((*C.int32_t)(C.malloc(n*C.sizeof_int32_t)), n)
	for i, v := range list {
		copied[i] = C.int32_t(v)
	}
	return &copied[0], n
}
