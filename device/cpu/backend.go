// Package cpu is the back end that runs on the host's processors.
//
// It uses assembly kernels for AVX-512, AVX2 or NEON where the processor has
// them, and portable Go elsewhere. Under NEON only ordinary products of floats are
// assembly. The build tag purego leaves out the assembly.
package cpu

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/internal/vet"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// maxThreads is far more than any machine has, and bounds the pool.
const maxThreads = 4096

// Options configure a [Backend]. The zero value gives the defaults.
type Options struct {
	// Threads is the most threads that one operation uses, up to 4096.
	// The default is runtime.GOMAXPROCS(0).
	Threads int

	// Kernels names the instruction set to use, one of [SupportedKernels].
	// The default is the fastest.
	Kernels string

	// BLAS, if not nil, computes the plain floating-point contractions in place of the
	// built-in kernels. Operands whose strides do not suit it are copied whole.
	// Since a BLAS may skip zeros, the built-in kernels keep any product of an operand
	// with a zero and one that is not finite. Gonum's own implementation keeps to
	// Threads; any other chooses its own.
	BLAS BLAS

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Backend implements device.Backend. All back ends share one pool of threads,
// which use no processor time when idle.
type Backend struct {
	set     *kernel.Set
	threads int
	blas    BLAS
}

// SupportedKernels returns the names of the instruction sets that this
// processor can run, fastest first: some of "avx512", "avx2", "neon" and
// "portable".
func SupportedKernels() []string {
	var names []string
	for _, set := range kernel.Supported() {
		names = append(names, set.Name)
	}
	return names
}

// New returns a back end.
func New(opts Options) (*Backend, error) {
	if opts.Threads < 0 || opts.Threads > maxThreads {
		return nil, fmt.Errorf("cpu: %d threads: want 1 to %d, or 0 for the default", opts.Threads, maxThreads)
	}
	names := SupportedKernels()
	i := slices.Index(names, cmp.Or(opts.Kernels, names[0]))
	if i < 0 {
		return nil, fmt.Errorf("cpu: no %q kernels on this machine: it has %s", opts.Kernels, strings.Join(names, ", "))
	}
	return &Backend{set: kernel.Supported()[i], threads: cmp.Or(opts.Threads, runtime.GOMAXPROCS(0)), blas: opts.BLAS}, nil
}

var defaultBackend atomic.Pointer[Backend]

// Default returns the back end that is used where none is given.
func Default() *Backend {
	for {
		if b := defaultBackend.Load(); b != nil {
			return b
		}
		defaultBackend.CompareAndSwap(nil, &Backend{set: kernel.Supported()[0], threads: runtime.GOMAXPROCS(0)})
	}
}

// SetDefault makes b the default back end, or restores the original if b is nil.
// Plans that exist keep the back end that they have.
func SetDefault(b *Backend) { defaultBackend.Store(b) }

// orZero stands in for the nil that a failed New returns.
func (b *Backend) orZero() *Backend {
	if b == nil {
		return new(Backend)
	}
	return b
}

// Threads returns the most threads that one operation uses.
func (b *Backend) Threads() int { return b.orZero().threads }

// Serial returns a back end like b that uses one thread, for callers that run
// many operations side by side.
func (b *Backend) Serial() *Backend {
	serial := *b.orZero()
	serial.threads = 1
	return &serial
}

// Kernels returns the name of the instruction set in use.
func (b *Backend) Kernels() string {
	if b.orZero().set == nil {
		return ""
	}
	return b.set.Name
}

// Dot implements device.Backend.
func (b *Backend) Dot(p dotgeneral.Problem, dst, left, right tensor.DType) (device.Kernel, error) {
	if err := b.check(p, dst, left, right); err != nil {
		return nil, err
	}
	p.ConjA, p.ConjB = p.ConjA && left.IsComplex(), p.ConjB && right.IsComplex()
	var k device.Kernel
	switch empty := dotgeneral.Count(p.Summed) == 0; {
	case dst.IsUserDefined():
		k = newRingKernel(p, dst, b.threads)
	case dotgeneral.Count(p.Kept) == 0 || empty && p.IsPlain():
		k = newZeros(p.Kept, dst)
	case empty:
		var err error
		if k, err = b.emptySum(p, dst); err != nil {
			return nil, err
		}
	case b.blas != nil && gemms[dst] != nil && p.IsPlain():
		k = b.newLowered(p, dst, left, right)
	default:
		k = b.dot(p, dst, left, right)
	}
	return device.Attest(k, p), nil
}

func (b *Backend) check(p dotgeneral.Problem, dst tensor.DType, operands ...tensor.DType) error {
	if b.Kernels() == "" {
		return errors.New("cpu: a Backend must come from New or Default")
	}
	return vet.Contraction(p, dst, operands...)
}

// multiplyAddRates has those of the built-in dtypes, on two cores.
var multiplyAddRates = map[tensor.DType]float64{
	tensor.Bool: 125e9, tensor.Int32: 40e9, tensor.Int64: 12.5e9,
	tensor.Float32: 100e9, tensor.Float64: 50e9, tensor.Complex64: 25e9, tensor.Complex128: 12.5e9,
}

// Rates implements device.Backend. They are the same on every machine, so that all find the same paths.
func (*Backend) Rates(p dotgeneral.Problem, dst tensor.DType) pathopt.Rates {
	rate := cmp.Or(multiplyAddRates[dst], 5e9)
	switch {
	case p.Semiring == dotgeneral.Ordinary:
	case dst.IsFloat() && p.Semiring != dotgeneral.LogSumExp:
		rate /= 2
	default:
		rate = multiplyAddRates[tensor.Float64] / 4 // It goes through that dtype.
	}
	return pathopt.Rates{Steps: 10e6, MultiplyAdds: rate, Elements: 20e9 / float64(max(dst.Size(), 1)), Threads: 2}
}
