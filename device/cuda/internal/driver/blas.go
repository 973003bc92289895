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
	handle      uintptr
	destroy     procedure
	routines    map[tensor.DType]routines
	alpha, beta unsafe.Pointer // on the host, and read before a call returns
}

// routines are the matrix products of one dtype.
type routines struct{ single, batched procedure }

// scalar returns memory for a number, aligned as cuDoubleComplex wants.
func scalar() unsafe.Pointer {
	room := unsafe.Pointer(new([32]byte))
	return unsafe.Add(room, -uintptr(room)%16)
}

// setScalar stores z in the precision of dtype. A real routine reads only the first part.
func setScalar(p unsafe.Pointer, dtype tensor.DType, z complex128) {
	if dtype.Real() == tensor.Float32 {
		*(*complex64)(p) = complex64(z)
	} else {
		*(*complex128)(p) = z
	}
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
	find := func(letter string) routines {
		return routines{l.find("cublas" + letter + "gemm_v2"), l.find("cublas" + letter + "gemmStridedBatched")}
	}
	b := &BLAS{destroy: l.find("cublasDestroy_v2"), alpha: scalar(), beta: scalar(), routines: map[tensor.DType]routines{
		tensor.Float32: find("S"), tensor.Float64: find("D"),
		tensor.Complex64: find("C"), tensor.Complex128: find("Z"),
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

// GEMM queues products that fit, in a floating dtype. It reads C only if beta is not 0.
func (b *BLAS) GEMM(dtype tensor.DType, g *dotgeneral.GEMM, alpha, beta complex128, c, x, y Address) error {
	r := b.routines[dtype]
	setScalar(b.alpha, dtype, alpha)
	setScalar(b.beta, dtype, beta)
	m, n, k := uintptr(g.M), uintptr(g.N), uintptr(g.K)
	if g.Batch == 1 {
		return r.single.call(b.handle, operation(&g.A), operation(&g.B), m, n, k, uintptr(b.alpha),
			uintptr(x), uintptr(g.A.LD), uintptr(y), uintptr(g.B.LD), uintptr(b.beta), uintptr(c), uintptr(g.C.LD))
	}
	return r.batched.call(b.handle, operation(&g.A), operation(&g.B), m, n, k, uintptr(b.alpha),
		uintptr(x), uintptr(g.A.LD), uintptr(g.A.Stride), uintptr(y), uintptr(g.B.LD), uintptr(g.B.Stride),
		uintptr(b.beta), uintptr(c), uintptr(g.C.LD), uintptr(g.C.Stride), uintptr(g.Batch))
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
