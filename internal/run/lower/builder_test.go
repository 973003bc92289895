package lower_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/testing/devicesim"
	"github.com/tfx/tfx/tensor"
)

func TestSumsInSemirings(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	host, err := tensor.FromColMajor([]int64{-1, -2, -3, 4}, 2, 2)
	check(err)
	for _, backend := range []device.Backend{cpu.Default(), devicesim.New("sim", 1<<20)} {
		for s, want := range map[dotgeneral.Semiring]string{
			dotgeneral.Ordinary: "[-8 4]", dotgeneral.MaxPlus: "[-1 4]", dotgeneral.MinPlus: "[-3 -2]", dotgeneral.Modulo(3): "[1 1]",
		} {
			x, err := device.Upload(backend, host)
			check(err)
			b := lower.Builder{Backend: backend}
			src, dst := b.InputLike(x), b.New(tensor.Int64, []int{2})
			b.ZeroIn(s, dst)
			for range 2 {
				b.Sum(dotgeneral.Problem{Kept: []dotgeneral.Axis{{Size: 2, A: 1, B: 9, C: 1}}, Summed: []dotgeneral.Axis{{Size: 2, A: 2}}, Semiring: s, Beta: 1}, dst, src)
			}
			code, err := b.Finish(dst)
			check(err)
			out := make([]*tensor.Tensor, 1)
			check(code.Run(t.Context(), out, []*tensor.Tensor{x}))
			result, err := device.Download(out[0])
			check(err)
			var got []any
			for _, v := range result.All() {
				got = append(got, v)
			}
			if fmt.Sprint(got) != want {
				t.Errorf("%v on %T: got %v, want %v", s, backend, got, want)
			}
		}
	}
}

// A small result lies in one allocation with its header, and must not reach into a neighbor's.
func TestSmallResultsOfEverySize(t *testing.T) {
	var inputs, results []*tensor.Tensor
	for n := range 240 {
		x, err := tensor.Random(tensor.Float32, uint64(n), n/2)
		if err != nil {
			t.Fatal(err)
		}
		b := lower.Builder{Backend: cpu.Default()}
		code, err := b.Finish(b.Clone(b.InputLike(x)))
		out := make([]*tensor.Tensor, 1)
		if err == nil {
			err = code.Run(t.Context(), out, []*tensor.Tensor{x})
		}
		if err != nil {
			t.Fatal(err)
		}
		inputs, results = append(inputs, x), append(results, out[0])
	}
	runtime.GC()
	for i, x := range inputs {
		for index, want := range x.All() {
			if got, err := results[i].At(index...); got != want {
				t.Fatalf("element %v of %d is %v, not %v; error %v", index, x.Len(), got, want, err)
			}
		}
	}
}
