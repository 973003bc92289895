package permute

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/tensor"
)

func TestLargeMoverHasShortTables(t *testing.T) {
	const rows, cols, side = 150, 140, 4
	const tile = side * side
	// Strides are in elements, and the source has gaps so that no axes fuse.
	outer := []Axis{{Size: rows, Src: 2 * tile, Dst: tile}, {Size: cols, Src: 3 * tile * rows, Dst: tile * rows}}
	for name, inner := range map[string][]Axis{
		"runs":       {{Size: tile, Src: 2, Dst: 1}},
		"transposed": {{Size: side, Src: side, Dst: 1}, {Size: side, Src: 1, Dst: side}},
	} {
		axes := slices.Concat(inner, outer)
		axes[len(inner)].Src += 2
		src, want := make([]float64, 3*tile*rows*cols), make([]float64, tile*rows*cols)
		for i := range src {
			src[i] = float64(i + 1)
		}
		for to := range want {
			from := 0
			for _, x := range axes {
				from += to / x.Dst % x.Size * x.Src
			}
			want[to] = src[from]
		}
		for i := range axes {
			axes[i].Src *= tensor.Float64.Size()
			axes[i].Dst *= tensor.Float64.Size()
		}
		for i, set := range kernel.Supported() {
			m := NewMover(set, Spec{Axes: axes, Dst: tensor.Float64, Src: tensor.Float64})
			got := make([]float64, len(want))
			m.Run(unsafe.Pointer(&got[0]), unsafe.Pointer(&src[0]))
			if !slices.Equal(got, want) {
				t.Errorf("%s, kernel set %d: the copy is wrong", name, i)
			}
			if held := m.Held(); held > 16<<10 {
				t.Errorf("%s, kernel set %d: the tables take %d bytes", name, i, held)
			}
		}
	}
}
