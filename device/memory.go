package device

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Memory is a [Backend] whose kernels work in memory of its own, such as a GPU's.
// Any other back end works in the host's. Values must be comparable, and a tensor
// can be used only with the one that allocated it.
//
// Kernels, copies and calls of Free take effect in the order in which they were
// called, from whatever goroutine. [Kernel.Run] may return as soon as its work is
// queued, and the next Download or Synchronize then reports any failure. A [Map]
// with no reduction may have one of its operands, with the same strides, as its result.
//
// An address on the device is an [unsafe.Pointer] that the host never follows. It
// must lie in a range that the process has reserved outside Go's heap, as with
// CUDA's unified addressing, for then the collector and checkptr ignore it. A
// handle or a bare offset will not do.
type Memory interface {
	Backend

	// String names the device, as in "cuda:0".
	String() string

	// Alloc returns a positive number of bytes with arbitrary contents, aligned
	// to 64 or more. If there is no room, its error matches [tensor.ErrNoMemory].
	// Every run allocates and frees, so neither should wait for the device.
	Alloc(bytes int) (unsafe.Pointer, error)
	// Free gives back what Alloc returned. Work that is queued may still use it.
	Free(address unsafe.Pointer) error
	// Available returns about how many more bytes Alloc can give.
	Available() (int, error)

	// Upload copies src, which is not empty, to dst on the device. It does not keep src.
	Upload(dst unsafe.Pointer, src []byte) error
	// Download waits for the queued work, and fills dst, which is not empty, from src.
	Download(dst []byte, src unsafe.Pointer) error
	// Synchronize waits for the queued work.
	Synchronize() error
}

// Of returns the back end in whose memory t is, or nil if t is on the host.
func Of(t *tensor.Tensor) Backend {
	if t == nil {
		return nil
	}
	b, _ := (*strided.Array)(t).Memory().(Backend)
	return b
}

// Upload returns a copy of the host tensor t in the memory of b, which
// [tensor.Tensor.Free] or the collector gives back. It returns t itself if t is
// already where b works, so the same code serves the CPU.
//
// The copy is row-major if t is compact in that order, and otherwise column-major.
func Upload(b Backend, t *tensor.Tensor) (*tensor.Tensor, error) {
	m, _ := b.(Memory)
	src := (*strided.Array)(t)
	switch {
	case !src.Valid():
		return nil, tensor.ErrNil
	case m != nil && !reflect.ValueOf(m).Comparable():
		return nil, errors.New("device: the back end is not comparable; pass a pointer to it")
	case m == nil || src.Memory() != nil:
		if err := src.On(m); err != nil {
			return nil, err
		}
		return t, nil
	case t.DType().IsUserDefined():
		return nil, fmt.Errorf("%w: %v is user-defined, and cannot go to %v", tensor.ErrDType, t.DType(), m)
	case !compact(src):
		clone, err := t.Clone()
		if err != nil {
			return nil, err
		}
		src = (*strided.Array)(clone)
	}
	buffer, err := strided.Upload(m, src.Data(), t.Len()*t.DType().Size())
	if err != nil {
		return nil, err
	}
	return (*tensor.Tensor)(buffer.Array(0, src.DType(), src.Shape(), src.Strides())), nil
}

// Download waits for t to be computed and returns a copy on the host, laid out as
// by [Upload]. It returns t itself if t is on the host.
func Download(t *tensor.Tensor) (_ *tensor.Tensor, err error) {
	src := (*strided.Array)(t)
	if !src.Valid() {
		return nil, tensor.ErrNil
	}
	m, onDevice := src.Memory().(Memory)
	if !onDevice {
		return t, nil
	}
	bytes := t.Len() * t.DType().Size()
	if err := errors.Join(src.On(m), hostmem.Check(float64(bytes))); err != nil {
		return nil, err
	}
	if !compact(src) {
		if src, err = pack(m, src); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, src.Buffer().Free()) }()
	}
	data := hostmem.Uninit(bytes)
	if bytes > 0 {
		if err := m.Download(unsafe.Slice((*byte)(data), bytes), src.Address()); err != nil {
			return nil, err
		}
	}
	runtime.KeepAlive(src)
	return (*tensor.Tensor)(strided.New(data, src.DType(), src.Shape(), src.Strides())), nil
}

func compact(a *strided.Array) bool { return a.IsColMajor() || a.IsRowMajor() }

// pack returns a column-major copy of src, on its device.
func pack(m Memory, src *strided.Array) (*strided.Array, error) {
	defer runtime.KeepAlive(src)
	dtype, strides := tensor.DType(src.DType()), strided.ColMajor(src.Shape())
	var axes []dotgeneral.Axis
	for i, size := range src.Shape() {
		axes = append(axes, dotgeneral.Axis{Size: size, A: src.Strides()[i], C: strides[i]})
	}
	kernel, err := m.Sum(dotgeneral.Problem{Kept: axes}.Fuse().Kept, nil, dtype, dtype)
	if err != nil {
		return nil, err
	}
	buffer, err := strided.Allocate(m, src.Len()*dtype.Size())
	if err != nil {
		return nil, err
	}
	if err := kernel.Run(context.Background(), buffer.Address(), []unsafe.Pointer{src.Address()}); err != nil {
		return nil, errors.Join(err, buffer.Free())
	}
	return buffer.Array(0, src.DType(), src.Shape(), strides), nil
}
