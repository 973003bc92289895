package bench

import (
	"fmt"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// residues returns n integers that are spread from 0 to under limit.
func residues[T int32 | int64](n int, limit int64) *tensor.Tensor {
	values, state := make([]T, n), uint64(1)
	for i := range values {
		state = state*6364136223846793005 + 1442695040888963407
		values[i] = T(int64(state>>1) % limit)
	}
	t, _ := tensor.FromColMajor(values, n)
	return t
}

// BenchmarkSemiring times a product of order 512 in each arithmetic, on each set of kernels.
// The first of each set, in float64, is the one to compare with.
func BenchmarkSemiring(b *testing.B) {
	const n = 512
	// floats returns numbers from 0 to under limit.
	floats := func(dtype tensor.DType, limit float64) *tensor.Tensor {
		values := make([]float64, n*n)
		for index, v := range residues[int64](n*n, 1<<50).All() {
			values[index[0]] = float64(v.(int64)>>20) / (1 << 30) * limit
		}
		t, _ := tensor.FromColMajor(values, n*n)
		t, _ = t.Cast(dtype)
		return t
	}
	rare := make([]bool, n*n)
	for i := 0; i < len(rare); i += 97 {
		rare[i] = true
	}
	bools, _ := tensor.FromColMajor(rare, n*n)
	unit := floats(tensor.Float64, 1)
	cases := []struct {
		dotgeneral.Semiring
		data *tensor.Tensor
		note string
	}{
		{dotgeneral.Ordinary, unit, ""},
		{dotgeneral.Ordinary, residues[int64](n*n, 1<<62), ""},
		{dotgeneral.Ordinary, residues[int32](n*n, 1<<30), ""},
		{dotgeneral.Ordinary, bools, ""},
		{dotgeneral.MaxPlus, unit, ""},
		{dotgeneral.MaxPlus, floats(tensor.Float32, 1), ""},
		{dotgeneral.MaxPlus, residues[int64](n*n, 1<<40), ""},
		{dotgeneral.MinPlus, unit, ""},
		{dotgeneral.MaxTimes, unit, ""},
		{dotgeneral.LogSumExp, unit, ""},
		{dotgeneral.LogSumExp, floats(tensor.Float64, 1e5), "/wide"},
		{dotgeneral.Modulo(65521), residues[int32](n*n, 65521), ""},
		{dotgeneral.Modulo(1<<31 - 1), residues[int32](n*n, 1<<31-1), ""},
		{dotgeneral.Modulo(1<<61 - 1), residues[int64](n*n, 1<<61-1), ""},
	}
	for _, kernels := range cpu.SupportedKernels() {
		for _, c := range cases {
			b.Run(fmt.Sprint(kernels, "/", c.Semiring, "/", c.data.DType(), c.note), func(b *testing.B) {
				backend, err := cpu.New(cpu.Options{Kernels: kernels})
				if err != nil {
					b.Fatal(err)
				}
				p, dtype := matrixProduct(n, n, n, 0, false), c.data.DType()
				p.Semiring = c.Semiring
				k, err := device.Dot(backend, p, dtype, dtype, dtype)
				if err != nil {
					b.Fatal(err)
				}
				operand, result := (*strided.Array)(c.data).Data(), make([]float64, n*n)
				for b.Loop() {
					if err := k.Run(b.Context(), unsafe.Pointer(&result[0]), []unsafe.Pointer{operand, operand}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
