package cpu

import (
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu/internal/mapper"
	"github.com/tfx/tfx/dotgeneral"
)

// Map implements device.Backend.
func (b *Backend) Map(m device.Map) (device.Kernel, error) {
	if err := m.Validate(); err != nil {
		return nil, err
	}
	dtype := m.DType(len(m.Operands) + len(m.Terms) - 1)
	p := dotgeneral.Problem{Kept: make([]dotgeneral.Axis, 0, len(m.Shape))}
	for i, size := range m.Shape {
		if slices.Contains(m.Reduced, i) {
			continue
		}
		x := dotgeneral.Axis{Size: size, C: m.Strides[i]}
		if dtype.IsUserDefined() {
			x.A, x.B = m.Operands[0].Strides[i], m.Operands[1].Strides[i]
		}
		p.Kept = append(p.Kept, x)
	}
	if err := b.check(p, dtype); err != nil {
		return nil, err
	}
	switch {
	case dtype.IsUserDefined() && m.Terms[0].Func == device.Select:
		return newRingSelect(m, dtype), nil
	case dtype.IsUserDefined():
		k := newRingKernel(p, dtype, b.threads)
		k.adds = m.Terms[0].Func == device.Add
		return k, nil
	case slices.Contains(m.Shape, 0):
		return newZeros(p.Kept, dtype), nil
	}
	return mapper.New(b.set, &m, b.threads), nil
}
