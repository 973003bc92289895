package bench

import (
	"fmt"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// matrixProduct returns the product of column-major matrices. C has pad more rows than it uses.
func matrixProduct(m, n, k, pad int, transposeA bool) dotgeneral.Problem {
	p := dotgeneral.Problem{
		Kept:   []dotgeneral.Axis{{Size: m, A: 1, C: 1}, {Size: n, B: k, C: m + pad}},
		Summed: []dotgeneral.Axis{{Size: k, A: m, B: 1}},
	}
	if transposeA {
		p.Kept[0].A, p.Summed[0].A = k, 1
	}
	return p
}

// BenchmarkPrepare times the preparation of kernels that the back end has not seen, which
// it makes so by changing a stride, and of one that it has.
func BenchmarkPrepare(b *testing.B) {
	const f64 = tensor.Float64
	backend, fresh := cpu.Default(), 0
	measure := func(name string, prepare func() (any, error)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				fresh++
				if _, err := prepare(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for _, size := range [][3]int{{8, 8, 8}, {30, 31, 29}, {101, 99, 103}, {301, 299, 303}, {40000, 20, 20}} {
		for _, transposed := range []bool{false, true} {
			p := matrixProduct(size[0], size[1], size[2], 0, transposed)
			measure(fmt.Sprintf("dot/%dx%dx%d/transposed=%v", size[0], size[1], size[2], transposed), func() (any, error) {
				p.Kept[1].C = size[0] + fresh
				return backend.Dot(p, f64, f64, f64)
			})
		}
	}
	update := matrixProduct(8, 8, 8, 0, false)
	update.Alpha, update.Beta = new(-1+0i), 1
	measure("dot/update", func() (any, error) { return device.Dot(backend, update, f64, f64, f64) })
	// ikj,lk->ilj, with every size 4
	tensors := dotgeneral.Problem{
		Kept:   []dotgeneral.Axis{{Size: 4, A: 1, C: 1}, {Size: 4, B: 1, C: 4}, {Size: 4, A: 16}},
		Summed: []dotgeneral.Axis{{Size: 4, A: 4, B: 4}},
	}
	measure("dot/rank3", func() (any, error) {
		tensors.Kept[2].C = 17 + fresh
		return backend.Dot(tensors, f64, f64, f64)
	})
	seen := matrixProduct(301, 299, 303, 0, true)
	measure("dot/seen", func() (any, error) { return backend.Dot(seen, f64, f64, f64) })
	kept, summed := []dotgeneral.Axis{{Size: 30, A: 1, C: 1}}, []dotgeneral.Axis{{Size: 31, A: 30}}
	measure("sum", func() (any, error) { return backend.Sum(kept, summed, f64, f64) })
	measure("copy", func() (any, error) { return backend.Sum(kept, nil, f64, f64) })
	shape, strides := []int{30, 31}, []int{1, 30}
	add := device.Map{
		Shape: shape, Strides: strides, Operands: []device.Operand{{DType: f64, Strides: strides}, {DType: f64, Strides: strides}},
		Terms: []device.Term{{Func: device.Add, Args: []int{0, 1}, DType: f64}},
	}
	measure("map", func() (any, error) { return backend.Map(add) })
	square, tiny := []int{8, 8}, matrixProduct(8, 8, 8, 0, false)
	measure("code", func() (any, error) {
		code := lower.Builder{Backend: backend}
		c := code.New(f64, square)
		code.Dot(tiny, c, code.Input(f64, square, c.Strides), code.Input(f64, square, c.Strides))
		return code.Finish(c)
	})
}
