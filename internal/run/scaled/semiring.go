package scaled

import (
	"cmp"
	"context"
	"runtime"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// adder adds a block to another in a semiring, as its product with one.
type adder struct {
	prepared
	one *tensor.Tensor
}

var adders = cache.New[*adder](4 << 20)

// accumulateIn is accumulate for a semiring that is not the ordinary one.
func (b *Block) accumulateIn(other *Block) (err error) {
	key := lower.AppendInts(make([]byte, 0, 64), int(b.Semiring), int(b.Semiring>>32), int(b.DType), b.Len)
	key = lower.AppendDevice(key, b.Memory)
	k, found := adders.Get(key)
	if !found || k.memory != b.Memory {
		if k, err = b.newAdder(); err != nil {
			return err
		}
		held, _ := k.Memory()
		adders.Put(key, k, held+1024)
	}
	defer runtime.KeepAlive(k)
	return k.Run(context.Background(), b.Data, []unsafe.Pointer{other.Data, layout(k.one).Address()})
}

func (b *Block) newAdder() (k *adder, err error) {
	// Each thread of a sweep has sums of its own.
	backend := cmp.Or[device.Backend](b.Memory, cpu.Default().Serial())
	k = &adder{prepared: prepared{memory: b.Memory}}
	if k.one, err = b.Semiring.One(b.DType); err != nil {
		return nil, err
	}
	if k.one, err = device.Upload(backend, k.one); err != nil {
		return nil, err
	}
	p := dotgeneral.Problem{Kept: []dotgeneral.Axis{{Size: b.Len, A: 1, C: 1}}, Semiring: b.Semiring, Beta: 1}
	k.Kernel, err = device.Dot(backend, p.Fuse(), b.DType, b.DType, b.DType)
	return k, err
}

// ZerosIn returns a compact column-major array on the host, filled with the zero of a semiring.
func ZerosIn(s dotgeneral.Semiring, spec tensor.Spec) (a Array, err error) {
	a.Semiring = s
	if a.Tensor, err = tensor.Zeros(spec.DType, spec.Shape...); err != nil || s == dotgeneral.Ordinary {
		return a, err
	}
	zero, err := s.Zero(spec.DType)
	if err != nil {
		return a, err
	}
	all := Bytes(a.Tensor)
	for n := copy(all, Bytes(zero)); n < len(all); {
		n += copy(all[n:], all[:n])
	}
	return a, nil
}
