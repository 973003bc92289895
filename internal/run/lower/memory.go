package lower

import (
	"context"
	"errors"
	"fmt"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// MemoryOf returns the memory of a back end, or nil if that is the host's.
func MemoryOf(backend device.Backend) device.Memory {
	m, _ := backend.(device.Memory)
	return m
}

// Place returns t where a back end can read it. Only a constant is moved.
func Place(backend device.Backend, t *tensor.Tensor) (*tensor.Tensor, error) {
	a, m := (*strided.Array)(t), MemoryOf(backend)
	if m == nil || !a.IsConstant() {
		return t, a.On(m)
	}
	replica, err := a.Replica(m, t.DType().Size())
	return (*tensor.Tensor)(replica), err
}

// PlaceAll is Place for each tensor, in place.
func PlaceAll(backend device.Backend, tensors []*tensor.Tensor) (err error) {
	for i, t := range tensors {
		if tensors[i], err = Place(backend, t); err != nil {
			return fmt.Errorf("input %d: %w", i, err)
		}
	}
	return nil
}

// Empty returns a column-major tensor with arbitrary contents, where a back end works.
func Empty(backend device.Backend, dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
	n, err := strided.Count(shape, dtype.Size())
	if err != nil {
		return nil, err
	}
	m := MemoryOf(backend)
	if m == nil {
		if err := hostmem.Check(float64(n * dtype.Size())); err != nil {
			return nil, err
		}
		return (*tensor.Tensor)(strided.New(Allocate(dtype, n), uint32(dtype), shape, strided.ColMajor(shape))), nil
	}
	buffer, err := strided.Allocate(m, n*dtype.Size())
	if err != nil {
		return nil, err
	}
	return (*tensor.Tensor)(buffer.Array(0, uint32(dtype), shape, strided.ColMajor(shape))), nil
}

// Clone is Tensor.Clone for a tensor on the host or on a device.
func Clone(t *tensor.Tensor) (*tensor.Tensor, error) {
	b := &Builder{Backend: device.Of(t), Context: context.Background()}
	if b.Backend == nil {
		return t.Clone()
	}
	code, err := b.Finish(b.Clone(b.InputLike(t)))
	if err != nil {
		return nil, err
	}
	clone := make([]*tensor.Tensor, 1)
	err = code.Run(b.Context, clone, []*tensor.Tensor{t})
	return clone[0], err
}

// Check is hostmem.Check for the memory of any back end. It is for choosing between
// plans, so it passes a small need, which costs less to try.
func Check(backend device.Backend, bytes float64) error {
	m := MemoryOf(backend)
	if bytes < hostmem.Large {
		return nil
	} else if m == nil {
		return hostmem.Check(bytes)
	}
	available, err := m.Available()
	if err == nil && bytes > float64(available) {
		strided.Collect()
		if available, err = m.Available(); err == nil && bytes > float64(available) {
			err = fmt.Errorf("%v: %w", m, &hostmem.Error{Need: bytes, Available: float64(available)})
		}
	}
	return err
}

// Shortfall restates the failure of one allocation as that of a whole run, which
// needs the given bytes and has freed what it got. It returns any other error, or one
// on the host, as it is.
func Shortfall(m device.Memory, need float64, failure error) error {
	if m == nil || !errors.Is(failure, tensor.ErrNoMemory) {
		return failure
	}
	available, err := m.Available()
	if err != nil {
		return errors.Join(failure, err)
	}
	return fmt.Errorf("%v: %w", m, &hostmem.Error{Need: need, Available: float64(available)})
}

type backendKey struct{}

// WithBackend tells an op that expands under ctx where its expansion will run.
func WithBackend(ctx context.Context, backend device.Backend) context.Context {
	return context.WithValue(ctx, backendKey{}, backend)
}

// BackendFrom returns the back end from WithBackend, or nil.
func BackendFrom(ctx context.Context) device.Backend {
	backend, _ := ctx.Value(backendKey{}).(device.Backend)
	return backend
}
