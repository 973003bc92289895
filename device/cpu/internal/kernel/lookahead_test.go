package kernel

import (
	"maps"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/tfx/tfx/device/internal/trial"
	"github.com/tfx/tfx/tensor"
)

func TestFootprintHasTheLinesOfItsRuns(t *testing.T) {
	for bytes := pairBytes; bytes < 600; bytes += 4 {
		for start := 0; start < lineBytes; start += 4 {
			got := map[int]bool{}
			for _, pair := range NewFootprint([]int{start}, bytes, start == 0, 0).pairs {
				got[pair/lineBytes], got[pair/lineBytes+1] = true, true
			}
			lines := (start+bytes-1)/lineBytes + 1
			if start > 0 {
				delete(got, lines) // It allows for any start.
			}
			want := map[int]bool{}
			for i := range lines {
				want[i] = true
			}
			if !maps.Equal(got, want) {
				t.Fatalf("%d bytes from %d have lines %v, want %v", bytes, start, got, want)
			}
		}
	}
}

func TestTilesUseUpBothQueues(t *testing.T) {
	set, rng := Supported()[0], rand.New(rand.NewPCG(5, 6))
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128} {
		family := set.Family(dtype)
		if !family.WholeLines {
			t.Skipf("%s does not look ahead", set.Name)
		}
		const depth = 4*runLength + 1
		mr, nr := family.MaxTile(AlongRows)
		c, block := tileCase(set, dtype, AlongRows, mr, nr, depth, 0)
		lines := NewFootprint([]int{0}, 3*pairBytes, true, depth)
		block.Lookahead = &Lookahead{lines.At(nil), lines.At(nil)}
		f := trial.NewFixture(t, rng, c)
		if err := f.Check(t, halves{family.Tile(AlongRows, mr, nr), block}); err != nil {
			t.Error(err)
		}
		for _, q := range block.Lookahead {
			if read := int(q.next - lines.At(nil).next); q.next < q.end || read > lines.Held() {
				t.Errorf("%v: %d bytes of a table of %d were read", dtype, read, lines.Held())
			}
		}
		runtime.KeepAlive(lines)
		f.Free()
	}
}
