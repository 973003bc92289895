package cuda

import (
	"context"
	"errors"
	"sync"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cuda/internal/driver"
	"github.com/tfx/tfx/device/cuda/internal/plan"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// Dot implements [device.Backend].
func (b *Backend) Dot(p dotgeneral.Problem, dst, left, right tensor.DType) (device.Kernel, error) {
	k, err := b.prepare(func() (*plan.Plan, error) { return b.planner.Dot(p, dst, left, right) })
	if err != nil {
		return nil, err
	}
	return device.Attest(k, p), nil
}

// Sum implements [device.Backend].
func (b *Backend) Sum(kept, summed []dotgeneral.Axis, dst, src tensor.DType) (device.Kernel, error) {
	return b.prepare(func() (*plan.Plan, error) { return b.planner.Sum(kept, summed, dst, src) })
}

// Map implements [device.Backend]. A kernel with an integer Pow waits for the GPU, to
// learn whether an exponent was negative.
func (b *Backend) Map(m device.Map) (device.Kernel, error) {
	return b.prepare(func() (*plan.Plan, error) { return b.planner.Map(m) })
}

// kernel is a plan with its sources compiled. It holds nothing on the GPU.
type kernel struct {
	*plan.Plan
	backend   *Backend
	functions []driver.Function // for each step that is a launch
}

func (b *Backend) prepare(choose func() (*plan.Plan, error)) (device.Kernel, error) {
	if b.orClosed().compiler == nil {
		return nil, b.named(errClosed)
	}
	p, err := choose()
	if err != nil {
		return nil, b.named(err)
	}
	k := &kernel{p, b, make([]driver.Function, len(p.Steps))}
	for i, step := range p.Steps {
		if step.GEMM == nil {
			if k.functions[i], err = b.function(step.Source); err != nil {
				return nil, err
			}
		}
	}
	return k, nil
}

// function compiles and loads a source the first time that it is asked for.
func (b *Backend) function(source plan.Source) (driver.Function, error) {
	once, _ := b.kernels.LoadOrStore(source, sync.OnceValues(func() (f driver.Function, err error) {
		image, err := b.compiler.Compile(source.Text())
		if err != nil {
			return 0, b.named(err)
		}
		err = b.withRoom(func() (err error) {
			f, err = b.driver.Load(image, plan.Entry)
			return err
		})
		return f, err
	}))
	f, err := once.(func() (driver.Function, error))()
	if err != nil {
		b.kernels.Delete(source) // memory may be free another time
	}
	return f, err
}

func (k *kernel) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) (err error) {
	if err := ctx.Err(); err != nil || len(k.Steps) == 0 {
		return err
	}
	b := k.backend
	var workspace unsafe.Pointer
	if k.Workspace > 0 {
		buffer, failure := strided.Allocate(b, k.Workspace)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, buffer.Free()) }()
		workspace = buffer.Address()
	}
	address := func(p plan.Place) driver.Address {
		base := workspace
		if p.Tensor == 0 {
			base = dst
		} else if p.Tensor != plan.Workspace {
			base = operands[p.Tensor-1]
		}
		return addressOf(base) + driver.Address(p.Offset)
	}
	queue := func() error { return b.withRoom(func() error { return k.queue(address) }) }
	if !k.MayFail {
		return queue()
	}

	failed := []byte{0}
	if err := b.Upload(workspace, failed); err != nil {
		return err
	}
	if err := queue(); err != nil {
		return err
	}
	if err := b.Download(failed, workspace); err != nil || failed[0] == 0 {
		return err
	}
	return device.ErrNegativePower
}

func (k *kernel) queue(address func(plan.Place) driver.Address) (err error) {
	b := k.backend
	for i := 0; i < len(k.Steps) && err == nil; i++ {
		step := &k.Steps[i]
		if step.GEMM != nil {
			err = b.blas.GEMM(step.DType, step.GEMM, step.Alpha, step.Beta, address(step.Tensors[0]), address(step.Tensors[1]), address(step.Tensors[2]))
			continue
		}
		b.parameter = append(b.parameter[:0], step.Parameter...)
		for t, place := range step.Tensors {
			b.parameter[t] = uint64(address(place))
		}
		b.parameter[len(step.Tensors)] = uint64(address(plan.Place{Tensor: plan.Workspace}))
		err = b.driver.Launch(k.functions[i], step.Blocks, plan.Threads, b.parameter)
	}
	return err
}

func (k *kernel) Memory() (held, workspace int) {
	for i := range k.Steps {
		held += int(unsafe.Sizeof(k.Steps[i])) + 8*len(k.Steps[i].Parameter)
	}
	return held, k.Workspace
}

// Rates implements device.Backend. It has none of its own.
func (*Backend) Rates(dotgeneral.Problem, tensor.DType) pathopt.Rates { return pathopt.Rates{} }
