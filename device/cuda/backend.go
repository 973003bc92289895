// Package cuda is the back end that runs on NVIDIA GPUs.
//
// It loads the driver, cuBLAS and NVRTC, of CUDA 12 or 13, when a GPU is opened. So
// it builds with no cgo and no CUDA toolkit, and a program that imports it runs on a
// machine with no GPU. Matrix products go to cuBLAS, and all else to kernels that
// NVRTC compiles on first use. It has no factorizations and no user-defined dtypes.
//
// This back end has not yet run on hardware. Its tests run against a stand-in for
// the driver and cuBLAS, which docs/guides/gpu.md describes.
package cuda

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"sync"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cuda/internal/driver"
	"github.com/tfx/tfx/device/cuda/internal/plan"
)

// ErrUnavailable is wrapped by the errors for a machine with no usable GPU, or
// without one of NVIDIA's libraries.
var ErrUnavailable = driver.ErrUnavailable

var errClosed = errors.New("the back end is closed, or did not come from Open")

// Device describes a GPU.
type Device struct {
	Name         string
	Memory       int // in bytes
	Major, Minor int // the compute capability

	_ struct{} // so that literals name their fields, and more can be added
}

// Devices lists the GPUs that this process sees, by their numbers.
func Devices() ([]Device, error) {
	found, err := driver.Devices()
	if err != nil {
		return nil, fmt.Errorf("cuda: %w", err)
	}
	devices := make([]Device, len(found))
	for i, d := range found {
		devices[i] = Device{Name: d.Name, Memory: d.Memory, Major: d.Major, Minor: d.Minor}
	}
	return devices, nil
}

// Options configure a [Backend]. The zero value gives the defaults.
type Options struct {
	// Device is the number of the GPU, an index into [Devices].
	Device int

	// TF32 lets cuBLAS round the factors of float32 and complex64 products to 10 bits
	// of mantissa, which is faster on GPUs since Ampere.
	TF32 bool

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Backend is a GPU. It implements [device.Memory], and queues all its work on one stream.
type Backend struct {
	ordinal  int
	reserve  int   // bytes
	host     fs.FS // whose /proc tells of the GPU's memory, if that is the host's
	planner  plan.Planner
	compiler *driver.Compiler
	kernels  sync.Map // from plan.Source to func() (driver.Function, error)
	pool     pool

	mu        sync.Mutex // guards what follows
	driver    driver.Driver
	blas      *driver.BLAS
	parameter []uint64
	staged    []byte
}

var _ device.Memory = (*Backend)(nil)

// Open returns a back end on a GPU's primary context. The GPU needs a compute
// capability of 7.0 or more.
func Open(opts Options) (*Backend, error) {
	d, err := driver.Primary(opts.Device)
	if err != nil {
		return nil, fmt.Errorf("cuda: %w", err)
	}
	return start(d, opts.TF32)
}

// start takes over d.
func start(d driver.Driver, tf32 bool) (*Backend, error) {
	b := &Backend{driver: d, staged: make([]byte, 0, stagingBytes)}
	err := b.do(func() error {
		gpu, stream, err := d.Start()
		b.ordinal, b.planner.Processors, b.reserve = gpu.Ordinal, gpu.Processors, min(maxReserve, gpu.Memory/32)
		if gpu.Integrated {
			b.host = os.DirFS("/")
		}
		switch {
		case err != nil:
			return err
		case gpu.Version < 12000:
			return fmt.Errorf("%w: the driver is for CUDA %d.%d, and 12 or later is needed", ErrUnavailable, gpu.Version/1000, gpu.Version%1000/10)
		case gpu.Major < 7 || !gpu.Unified:
			return fmt.Errorf("%w: the GPU lacks compute capability 7.0 or unified addressing", ErrUnavailable)
		}
		if b.compiler, err = driver.NewCompiler(gpu); err != nil {
			return err
		}
		b.blas, err = driver.NewBLAS(gpu, stream, tf32)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// orClosed stands in for the nil that a failed Open returns.
func (b *Backend) orClosed() *Backend {
	if b == nil {
		return new(Backend)
	}
	return b
}

// String returns the device's name, such as "cuda:0".
func (b *Backend) String() string { return fmt.Sprint("cuda:", b.orClosed().ordinal) }

// Close waits for the queued work, and frees all that the back end holds on the GPU,
// the memory of its tensors too. Later calls do nothing.
func (b *Backend) Close() error {
	b = b.orClosed()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.driver == nil {
		return nil
	}
	err := b.current(func() error {
		err := errors.Join(b.wait(), b.free(b.pool.close()))
		if b.blas != nil {
			err = errors.Join(err, b.blas.Close())
		}
		return errors.Join(err, b.driver.Stop())
	})
	err, b.driver = errors.Join(err, b.driver.Release()), nil
	return b.named(err)
}

// do calls f, which alone may use the driver and cuBLAS meanwhile.
func (b *Backend) do(f func() error) error {
	b = b.orClosed()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.driver == nil {
		return b.named(errClosed)
	}
	return b.named(b.current(f))
}

// current calls f with the context current. That is a property of a thread, so the
// goroutine must stay on one, and leave it as it was for the next.
func (b *Backend) current(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := b.driver.Enter(); err != nil {
		return err
	}
	return errors.Join(f(), b.driver.Leave())
}

func (b *Backend) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%v: %w", b, err)
}
