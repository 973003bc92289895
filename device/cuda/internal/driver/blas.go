package driver

import (
	"errors"
	"math"
	"unsafe"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/tensor"
)

// From cublas_api.h.
const (
	opNone, opTranspose, opAdjoint = 0, 1, 2
	mathTF32                       = 3
	statusAllocFailed              = 3
)

// BLAS is a handle of cuBLAS. It is used between Driver.Enter and Driver.Leave.
type BLAS struct {
	handle   uintptr
	destroy  procedure
	routines map[tensor.DType]routines
}

// routines are the matrix products of one dtype.
type routines struct {
	single, batched procedure
	one, zero       unsafe.Pointer
}

// scalar returns memory that holds v, aligned as cuDoubleComplex wants.
func scalar[T any](v T) unsafe.Pointer {
	room := unsafe.Pointer(new([32]byte))
	p := unsafe.Add(room, -uintptr(room)%16)
	*(*T)(p) = v
	return p
}

// NewBLAS loads cuBLAS, and returns a handle that works on stream.
func NewBLAS(d Device, stream uintptr, tf32 bool) (*BLAS, error) {
	l, err := openFirst("cuBLAS", toolkits(d, blas12File, blas13File)...)
	if err != nil {
		return nil, err
	}
	statusName := l.find("cublasGetStatusName")
	l.explain = func(status int32) error {
		if status == statusAllocFailed {
			return hostmem.ErrNoMemory
		}
		return errors.New(statusName.text(status))
	}
	find := func(letter string, one unsafe.Pointer) routines {
		return routines{l.find("cublas" + letter + "gemm_v2"), l.find("cublas" + letter + "gemmStridedBatched"), one, scalar(0i)}
	}
	b := &BLAS{destroy: l.find("cublasDestroy_v2"), routines: map[tensor.DType]routines{
		tensor.Float32: find("S", scalar[float32](1)), tensor.Float64: find("D", scalar[float64](1)),
		tensor.Complex64: find("C", scalar[complex64](1)), tensor.Complex128: find("Z", scalar[complex128](1)),
	}}
	create, setStream, setMath := l.find("cublasCreate_v2"), l.find("cublasSetStream_v2"), l.find("cublasSetMathMode")
	if l.missing != nil {
		return nil, l.missing
	}
	if err := create.call(uintptr(unsafe.Pointer(&b.handle))); err != nil {
		return nil, err
	}
	if err = setStream.call(b.handle, stream); err == nil && tf32 {
		err = setMath.call(b.handle, mathTF32)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Close destroys the handle.
func (b *BLAS) Close() error { return b.destroy.call(b.handle) }

// Fits reports whether cuBLAS can take g. Only its strides between matrices have 64 bits.
func Fits(g *dotgeneral.GEMM) bool {
	return max(g.M, g.N, g.K, g.Batch, g.A.LD, g.B.LD, g.C.LD) <= math.MaxInt32
}

// GEMM queues products that fit, in a floating dtype. It reads C only to add them to it.
func (b *BLAS) GEMM(dtype tensor.DType, g *dotgeneral.GEMM, add bool, c, x, y Address) error {
	r := b.routines[dtype]
	beta := r.zero
	if add {
		beta = r.one
	}
	m, n, k := uintptr(g.M), uintptr(g.N), uintptr(g.K)
	if g.Batch == 1 {
		return r.single.call(b.handle, operation(&g.A), operation(&g.B), m, n, k, uintptr(r.one),
			uintptr(x), uintptr(g.A.LD), uintptr(y), uintptr(g.B.LD), uintptr(beta), uintptr(c), uintptr(g.C.LD))
	}
	return r.batched.call(b.handle, operation(&g.A), operation(&g.B), m, n, k, uintptr(r.one),
		uintptr(x), uintptr(g.A.LD), uintptr(g.A.Stride), uintptr(y), uintptr(g.B.LD), uintptr(g.B.Stride),
		uintptr(beta), uintptr(c), uintptr(g.C.LD), uintptr(g.C.Stride), uintptr(g.Batch))
}

func operation(m *dotgeneral.Matrix) uintptr {
	switch {
	case m.Conj:
		return opAdjoint
	case m.Trans:
		return opTranspose
	}
	return opNone
}
