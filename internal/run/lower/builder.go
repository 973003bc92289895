package lower

import (
	"context"
	"math"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// MaxBytes is more memory than any machine has, and little enough that sums of
// a few such sizes do not overflow.
const MaxBytes = math.MaxInt >> 3

// nowhere is the address of arrays whose elements are never read.
var nowhere = unsafe.Pointer(new([2]uint64))

var phantom = strided.New(nowhere, uint32(tensor.Complex128), nil, nil)

type bufferKind uint8

const (
	temporary bufferKind = iota
	input                // passed to Run
	static               // made while building
	output               // allocated by Run and returned
)

type buffer struct {
	kind    bufferKind
	dtype   tensor.DType
	length  int            // in elements, of a temporary or an output
	data    *strided.Array // of a static buffer
	lastUse int            // the last instruction that names it, plus 1
}

type launch struct {
	kernel device.Kernel
	arrays []use // the result, then the operands
	source int
}

// use is where an array starts: in which buffer, and after how many bytes.
type use struct{ buffer, offset int }

// Builder collects kernels. After a failure its methods do nothing but return
// arrays of the right shapes, and Err returns the cause.
type Builder struct {
	Backend device.Backend
	// Context bounds the searches that lowering an op may need.
	Context context.Context
	// Source tags the kernels that are added next, for the errors of Run.
	Source int

	buffers  []buffer
	inputs   []int // their buffers
	launches []launch
	kernels  kernelSet                // so that launches that are alike share one
	serial   map[string]device.Kernel // the kernels of all its teams
	code     Code
	err      error
}

// Err returns the first failure.
func (b *Builder) Err() error { return b.err }

// Fail records a failure, unless err is nil.
func (b *Builder) Fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *Builder) array(buf buffer, shape, strides []int) Array {
	if b.buffers == nil {
		b.buffers = make([]buffer, 0, 4)
	}
	b.buffers = append(b.buffers, buf)
	return Array{DType: buf.dtype, Shape: shape, Strides: strides, buffer: len(b.buffers) - 1}
}

// Input declares the next tensor that is passed to Run.
func (b *Builder) Input(dtype tensor.DType, shape, strides []int) Array {
	if b.inputs == nil {
		b.inputs = make([]int, 0, 4)
	}
	b.inputs = append(b.inputs, len(b.buffers))
	return b.array(buffer{kind: input, dtype: dtype}, shape, strides)
}

// InputLike is Input for tensors laid out like t.
func (b *Builder) InputLike(t *tensor.Tensor) Array {
	return b.Input(t.DType(), (*strided.Array)(t).Shape(), (*strided.Array)(t).Strides())
}

// Static returns an array over the host tensor t, which the code keeps, or copies
// to its device. It must not be written.
func (b *Builder) Static(t *tensor.Tensor) Array {
	a := (*strided.Array)(t)
	return b.array(buffer{kind: static, dtype: t.DType(), data: a}, a.Shape(), a.Strides())
}

// Phantom returns an array that has a shape but no elements to read.
func (b *Builder) Phantom(spec tensor.Spec) Array {
	return b.array(buffer{kind: static, dtype: spec.DType, data: phantom}, spec.Shape, make([]int, len(spec.Shape)))
}

// New returns a compact column-major array with arbitrary contents.
func (b *Builder) New(dtype tensor.DType, shape []int) Array {
	if bytes := hostmem.Bytes(shape, dtype.Size()); bytes > MaxBytes {
		b.Fail(hostmem.Check(bytes))
	}
	length, err := strided.Count(shape, dtype.Size())
	b.Fail(err)
	return b.array(buffer{dtype: dtype, length: length}, shape, strided.ColMajor(shape))
}

// Dot adds the contraction p of x and y. If p has a Beta, dst must have been written.
func (b *Builder) Dot(p dotgeneral.Problem, dst, x, y Array) {
	p = p.Fuse()
	b.launch(p.AppendKey(append(make([]byte, 0, keyBytes), 'd')), func() (device.Kernel, error) { return device.Dot(b.Backend, p, dst.DType, x.DType, y.DType) }, dst, x, y)
}

// Sum adds the sum p of src, as by device.Backend.Sum, but with the Semiring, Alpha and Beta of p.
func (b *Builder) Sum(p dotgeneral.Problem, dst, src Array) {
	if !p.IsPlain() {
		one, err := p.Semiring.One(dst.DType)
		if b.Fail(err); err != nil {
			return
		}
		p.Kept, p.Summed, p.ConjA = withoutB(p.Kept), withoutB(p.Summed), false
		b.Dot(p, dst, src, b.Static(one))
		return
	}
	p = p.Fuse()
	b.launch(p.AppendKey(append(make([]byte, 0, keyBytes), 's')), func() (device.Kernel, error) { return b.Backend.Sum(p.Kept, p.Summed, dst.DType, src.DType) }, dst, src)
}

func withoutB(axes []dotgeneral.Axis) []dotgeneral.Axis {
	axes = slices.Clone(axes)
	for i := range axes {
		axes[i].B = 0
	}
	return axes
}

// Copy adds a copy between arrays of one shape. src's dtype must promote to dst's.
func (b *Builder) Copy(dst, src Array) { b.Sum(dotgeneral.Problem{Kept: copyAxes(dst, src)}, dst, src) }

// Zero fills dst with zeros.
func (b *Builder) Zero(dst Array) { b.ZeroIn(dotgeneral.Ordinary, dst) }

// ZeroIn fills dst with the zero of a semiring.
func (b *Builder) ZeroIn(s dotgeneral.Semiring, dst Array) {
	b.Sum(dotgeneral.Problem{Semiring: s, Kept: copyAxes(dst, dst), Summed: []dotgeneral.Axis{{Size: 0}}}, dst, dst)
}

// Clone returns a compact column-major copy.
func (b *Builder) Clone(a Array) Array {
	clone := b.New(a.DType, a.Shape)
	b.Copy(clone, a)
	return clone
}

func copyAxes(dst, src Array) []dotgeneral.Axis {
	axes := make([]dotgeneral.Axis, len(dst.Shape))
	for i, size := range dst.Shape {
		axes[i] = dotgeneral.Axis{Size: size, A: src.Strides[i], C: dst.Strides[i]}
	}
	return axes
}

// keyBytes is room on the stack for most keys.
const keyBytes = 96

// launch adds a call of the kernel with the given key, which prepare makes if it is new.
func (b *Builder) launch(key []byte, prepare func() (device.Kernel, error), arrays ...Array) {
	if b.err != nil || slices.Contains(arrays[0].Shape, 0) {
		return
	}
	uses := make([]use, len(arrays))
	for i, a := range arrays {
		key, uses[i] = AppendInts(key, int(a.DType)), use{a.buffer, a.offset * a.DType.Size()}
		b.buffers[a.buffer].lastUse = len(b.launches) + 1
	}
	kernel := b.kernels.find(key)
	known := kernel != nil
	if !known {
		if kernel, b.err = prepare(); b.err != nil {
			return
		}
		b.kernels.add(key, kernel)
	}
	held, workspace := kernel.Memory()
	if b.code.workspace = max(b.code.workspace, workspace); !known {
		b.code.Held += held
	}
	b.launches = append(b.launches, launch{kernel, uses, b.Source})
}

// kernelSet finds kernels by key. Most code has one, which then takes no map.
type kernelSet struct {
	firstKey string
	first    device.Kernel
	all      map[string]device.Kernel
}

func (s *kernelSet) find(key []byte) device.Kernel {
	if s.firstKey == string(key) {
		return s.first
	}
	return s.all[string(key)]
}

func (s *kernelSet) add(key []byte, kernel device.Kernel) {
	switch {
	case s.all != nil:
		s.all[string(key)] = kernel
	case s.first == nil:
		s.firstKey, s.first = string(key), kernel
	default:
		s.all = map[string]device.Kernel{string(key): kernel}
	}
}
