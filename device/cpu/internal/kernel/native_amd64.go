//go:build !purego

package kernel

import (
	"math/bits"

	"golang.org/x/sys/cpu"

	"github.com/tfx/tfx/tensor"
)

//go:generate go run -C _asm . -dir ..

// bools serves both sets: at 32 lanes it is already much faster than any float.
var bools = boolFamily(avx2Bool[AlongRows])

func semirings(tiles map[algebra][numForms][][]hastyFunc, vectorBytes int, count func(mask uint64, elemBytes int) int) map[algebra]*Family {
	all := map[algebra]*Family{}
	for in, hasty := range tiles {
		all[in] = careful(in, vectorBytes/in.dtype.Size(), count, hasty)
	}
	return all
}

var avx512 = &Set{
	Name:        "avx512",
	CopyRuns:    avx512CopyRuns,
	vectorBytes: 64,
	families: families{
		tensor.Bool:       bools,
		tensor.Int32:      &avx512I32,
		tensor.Int64:      &avx512I64,
		tensor.Float32:    &avx512F32,
		tensor.Float64:    &avx512F64,
		tensor.Complex64:  &avx512C64,
		tensor.Complex128: &avx512C128,
	},
	semirings:  semirings(avx512Semirings, 64, func(mask uint64, _ int) int { return bits.Len64(mask) }),
	transposes: avx512Transposes,
	columns: map[tensor.DType]*Columns{
		tensor.Float32:    &avx512ColumnsF32,
		tensor.Float64:    &avx512ColumnsF64,
		tensor.Complex64:  &avx512ColumnsC64,
		tensor.Complex128: &avx512ColumnsC128,
	},
	poles: &avx512Poles,
	// An opmask has a bit for each element.
	mask: func(bytes, elemBytes int) uint64 { return 1<<(bytes/elemBytes) - 1 },
}

var avx2 = &Set{
	Name:        "avx2",
	CopyRuns:    avx2CopyRuns,
	vectorBytes: 32,
	families: families{
		tensor.Bool:       bools,
		tensor.Int32:      &avx2I32,
		tensor.Int64:      &avx2I64,
		tensor.Float32:    &avx2F32,
		tensor.Float64:    &avx2F64,
		tensor.Complex64:  &avx2C64,
		tensor.Complex128: &avx2C128,
	},
	semirings:  semirings(avx2Semirings, 32, func(mask uint64, elemBytes int) int { return bits.Len64(mask) / 2 / elemBytes }),
	transposes: avx2Transposes,
	columns: map[tensor.DType]*Columns{
		tensor.Float32:    &avx2ColumnsF32,
		tensor.Float64:    &avx2ColumnsF64,
		tensor.Complex64:  &avx2ColumnsC64,
		tensor.Complex128: &avx2ColumnsC128,
	},
	poles: &avx2Poles,
	// The kernels sign-extend each byte of the mask to 32 bits.
	mask: func(bytes, _ int) uint64 { return 1<<(bytes/4*8) - 1 },
}

func native() []*Set {
	var sets []*Set
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL && cpu.X86.HasAVX2 {
		sets = append(sets, avx512)
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		sets = append(sets, avx2)
	}
	return sets
}
