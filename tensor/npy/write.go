package npy

import (
	"context"
	"fmt"
	"io"
	"unsafe"

	"github.com/tfx/tfx/internal/base/atomicfile"
	"github.com/tfx/tfx/internal/base/elem"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// gatherSize is the most memory that writing a view takes.
const gatherSize = 1 << 20

// Write writes t to w in .npy format: in C order if t is compact and row-major,
// and otherwise in Fortran order. It takes any view, and never copies more
// than 1 MiB of it at a time.
func Write(w io.Writer, t *tensor.Tensor) error {
	a := (*strided.Array)(t)
	if !a.Valid() {
		return tensor.ErrNil
	}
	if err := a.On(nil); err != nil {
		return err
	}
	if t.DType().IsUserDefined() {
		return fmt.Errorf("%w: NumPy has no dtype %v", ErrUnsupported, t.DType())
	}
	fortran := !a.IsRowMajor()
	lead, err := appendHeader(nil, t.Spec(), fortran)
	if err != nil {
		return err
	}
	if _, err := w.Write(lead); err != nil || a.Len() == 0 {
		return err
	}
	if !fortran {
		a = a.Transposed()
	}
	size := t.DType().Size()
	if a.IsColMajor() {
		_, err := w.Write(unsafe.Slice((*byte)(a.Data()), a.Len()*size))
		return err
	}
	return writeGathered(w, a.Fused(), size, uninit(min(a.Len()*size, gatherSize)))
}

// writeGathered writes a in column-major order, cut along its last axis into
// pieces that fit buf.
func writeGathered(w io.Writer, a *strided.Array, size int, buf []byte) error {
	total := a.Len() * size
	if total <= len(buf) {
		elem.Lookup(a.DType()).Gather(unsafe.Pointer(&buf[0]), a)
		_, err := w.Write(buf[:total])
		return err
	}
	last := len(a.Shape()) - 1
	n := a.Shape()[last]
	step := max(len(buf)/(total/n), 1)
	for i := 0; i < n; i += step {
		piece, err := a.Slice(last, i, min(i+step, n), 1, size)
		if err != nil {
			return err
		}
		// Fusing drops the last axis once it is down to one position.
		if err := writeGathered(w, piece.Fused(), size, buf); err != nil {
			return err
		}
	}
	return nil
}

// Save writes t to a .npy file at exactly path, as [Write] does.
//
// The data goes to a temporary file in the same directory, which is synced and
// then renamed. If that fails or ctx is done first, an existing file is
// untouched and no temporary file remains. An existing file keeps its
// permissions, and a symbolic link is followed. A pipe or a device, such as
// /dev/stdout, is written to directly.
func Save(ctx context.Context, path string, t *tensor.Tensor) error {
	return atomicfile.Write(ctx, path, func(w io.Writer) error { return Write(w, t) })
}
