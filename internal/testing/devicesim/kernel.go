package devicesim

import (
	"context"
	"fmt"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/testing/reach"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// Dot implements device.Backend.
func (d *Device) Dot(p dotgeneral.Problem, dst, a, b tensor.DType) (device.Kernel, error) {
	k, err := device.Dot(cpu.Default(), p, dst, a, b)
	if err != nil {
		return nil, err
	}
	return device.Attest(kernel{k, d, reach.Dot(p, dst, a, b)}, p), nil
}

// Sum implements device.Backend.
func (d *Device) Sum(kept, summed []dotgeneral.Axis, dst, src tensor.DType) (device.Kernel, error) {
	k, err := cpu.Default().Sum(kept, summed, dst, src)
	if err != nil {
		return nil, err
	}
	return kernel{k, d, reach.Dot(dotgeneral.Problem{Kept: kept, Summed: summed}, dst, src)}, nil
}

// Map implements device.Backend.
func (d *Device) Map(m device.Map) (device.Kernel, error) {
	k, err := cpu.Default().Map(m)
	if err != nil {
		return nil, err
	}
	return kernel{k, d, reach.Map(m)}, nil
}

type kernel struct {
	host   device.Kernel
	device *Device
	ranges []reach.Range
}

func (k kernel) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(operands) != len(k.ranges)-1 {
		return fmt.Errorf("devicesim: %d operands for a kernel that takes %d", len(operands), len(k.ranges)-1)
	}
	k.device.mu.Lock()
	defer k.device.mu.Unlock()
	at := append([]unsafe.Pointer{dst}, operands...)
	for i, r := range k.ranges {
		if at[i], err = k.device.resolve(at[i], r); err != nil {
			return err
		}
	}
	k.device.enqueue(func() error { return k.host.Run(context.WithoutCancel(ctx), at[0], at[1:]) })
	return nil
}

func (k kernel) Memory() (held, workspace int) {
	held, _ = k.host.Memory()
	return held, 0
}

// Rates implements device.Backend. It has none of its own.
func (*Device) Rates(dotgeneral.Problem, tensor.DType) pathopt.Rates { return pathopt.Rates{} }
