package devicetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/testing/reach"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// guard is how many bytes are watched on either side of a tensor on a device. They
// are all ones, which read as NaN.
const guard = 256

// mirror makes the kernels of a device take host memory.
type mirror struct{ memory device.Memory }

func (m mirror) Rates(p dotgeneral.Problem, dst tensor.DType) pathopt.Rates {
	return m.memory.Rates(p, dst)
}

func (m mirror) Dot(p dotgeneral.Problem, dst, a, b tensor.DType) (device.Kernel, error) {
	k, err := device.Dot(m.memory, p, dst, a, b)
	if err != nil {
		return nil, err
	}
	return device.Attest(mirrored{k, m, reach.Dot(p, dst, a, b)}, p), nil
}

func (m mirror) Sum(kept, summed []dotgeneral.Axis, dst, src tensor.DType) (device.Kernel, error) {
	k, err := m.memory.Sum(kept, summed, dst, src)
	if err != nil {
		return nil, err
	}
	return mirrored{k, m, reach.Dot(dotgeneral.Problem{Kept: kept, Summed: summed}, dst, src)}, nil
}

func (m mirror) Map(e device.Map) (device.Kernel, error) {
	k, err := m.memory.Map(e)
	if err != nil {
		return nil, err
	}
	return mirrored{k, m, reach.Map(e)}, nil
}

type mirrored struct {
	device.Kernel
	mirror
	ranges []reach.Range
}

// Run copies the tensors to the device between guards, runs the kernel there, and
// copies the result back. It fails if any other byte has changed.
func (k mirrored) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) (err error) {
	host := append([]unsafe.Pointer{dst}, operands...)
	var blocks, at []unsafe.Pointer
	defer func() {
		for _, block := range blocks {
			err = errors.Join(err, k.memory.Free(block))
		}
	}()
	data, images, starts := make([][]byte, len(host)), make([][]byte, len(host)), make([]int, len(host))
	for i, r := range k.ranges {
		first := unsafe.Add(host[i], r.Start)
		// A tensor is as badly aligned on the device as on the host.
		data[i], starts[i] = unsafe.Slice((*byte)(first), r.Len), guard+int(uintptr(first)%guard)
		images[i] = bytes.Repeat([]byte{0xff}, starts[i]+r.Len+guard)
		copy(images[i][starts[i]:], data[i])
		block, err := k.memory.Alloc(len(images[i]))
		if err != nil {
			return err
		}
		blocks, at = append(blocks, block), append(at, unsafe.Add(block, starts[i]-r.Start))
		if err := k.memory.Upload(block, images[i]); err != nil {
			return err
		}
	}
	if err := k.Kernel.Run(ctx, at[0], at[1:]); err != nil {
		return err
	}
	for i, want := range images {
		got := make([]byte, len(want))
		if err := k.memory.Download(got, blocks[i]); err != nil {
			return err
		}
		if i == 0 {
			copy(data[i], got[starts[i]:])
			copy(want[starts[i]:], data[i])
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("argument %d was written outside the result", i)
		}
	}
	return nil
}
