package bench

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

// BenchmarkFactor times factorizations of random square matrices, and reports the fastest
// call too. linalg_peers.py runs it, and compares that with NumPy's.
func BenchmarkFactor(b *testing.B) {
	for _, op := range []struct {
		name          string
		prepare, call func(a *graph.Value) *graph.Value
	}{
		{"svd", nil, func(a *graph.Value) *graph.Value { u, _, _ := linalg.SVD(a); return u }},
		{"qr", nil, func(a *graph.Value) *graph.Value { q, _ := linalg.QR(a); return q }},
		{"eigh", hermitian, func(a *graph.Value) *graph.Value { _, v := linalg.Eigh(a); return v }},
		{"eig", nil, func(a *graph.Value) *graph.Value { _, v := linalg.Eig(a); return v }},
		{"cholesky", positive, linalg.Cholesky},
		{"logdet", nil, func(a *graph.Value) *graph.Value { _, size := linalg.LogDet(a); return size }},
		{"lstsq", tall, func(a *graph.Value) *graph.Value { return linalg.LeastSquares(a, a.Index(1, 0)) }},
		{"polar", nil, func(a *graph.Value) *graph.Value { _, p := linalg.Polar(a); return p }},
		{"truncated", decaying, truncated},
		{"flat", nil, truncated},
	} {
		for _, dtype := range []tensor.DType{tensor.Float64, tensor.Complex128} {
			for _, n := range []int{32, 128, 512, 1024} {
				b.Run(fmt.Sprintf("%s/%v/%d", op.name, dtype, n), func(b *testing.B) {
					a := graph.Eager(nil, random(b, dtype, n, n))
					if op.prepare != nil {
						a = op.prepare(a)
					}
					timeLeast(b, func() *graph.Value { return op.call(a) })
				})
			}
		}
	}
}

func hermitian(a *graph.Value) *graph.Value { return a.Add(a.Transpose(1, 0).Conj()) }

func positive(a *graph.Value) *graph.Value { return a.MatMul(a.Transpose(1, 0).Conj()) }

// tall returns a matrix with twice the rows.
func tall(a *graph.Value) *graph.Value { return graph.Concatenate(0, a, a.Transpose(1, 0)) }

// decaying returns a matrix whose singular values fall as the inverse cube of their number.
func decaying(a *graph.Value) *graph.Value {
	u, _ := linalg.QR(a)
	v, _ := linalg.QR(a.Transpose(1, 0))
	n, _ := a.Dim(0).Int()
	values := make([]float64, n)
	for i := range values {
		values[i] = math.Pow(float64(i+1), -3)
	}
	return u.Mul(graph.FromRowMajor(values, n)).MatMul(v)
}

// truncated keeps one value in 16, as CTMRG does at bond 4.
func truncated(a *graph.Value) *graph.Value {
	n, _ := a.Dim(0).Int()
	return linalg.TruncatedSVD(a, linalg.Truncation{MaxRank: n / 16}).Left
}

// BenchmarkTruncatedGradient times the value and gradient of a function of the kept vectors.
func BenchmarkTruncatedGradient(b *testing.B) {
	for _, n := range []int{128, 512, 1024} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			a := decaying(graph.Eager(nil, random(b, tensor.Float64, n, n)))
			gradient := ad.Grad(func(a *graph.Value) *graph.Value { return truncated(a).Cos().Sum() })
			timeLeast(b, func() *graph.Value { return gradient(a) })
		})
	}
}

// BenchmarkLanczos shows the cost of six steps beyond their products: its operator only
// scales each element.
func BenchmarkLanczos(b *testing.B) {
	for _, n := range []int{64, 16384} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			v := graph.Eager(nil, random(b, tensor.Float64, n))
			for b.Loop() {
				if _, err := linalg.Lanczos(b.Context(), v.Mul, v, linalg.LanczosOptions{Vectors: 6, MaxProducts: 6}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkSolve times a random system, with one right-hand side and with n.
func BenchmarkSolve(b *testing.B) {
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Complex128} {
		for _, size := range [][2]int{{4, 1}, {32, 1}, {32, 32}, {128, 1}, {512, 1}, {512, 512}} {
			b.Run(fmt.Sprintf("%v/%dx%d", dtype, size[0], size[1]), func(b *testing.B) {
				a, rhs := graph.Eager(nil, random(b, dtype, size[0], size[0])), graph.Eager(nil, random(b, dtype, size[:]...)).Sin()
				timeLeast(b, func() *graph.Value { return linalg.Solve(a, rhs) })
			})
		}
	}
}

// BenchmarkExpm times the exponential of a random matrix.
func BenchmarkExpm(b *testing.B) {
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Complex128} {
		for _, n := range []int{4, 32, 256} {
			b.Run(fmt.Sprintf("%v/%d", dtype, n), func(b *testing.B) {
				a := graph.Eager(nil, random(b, dtype, n, n))
				timeLeast(b, func() *graph.Value { return linalg.Expm(a) })
			})
		}
	}
}

// BenchmarkExpmMultiply shows the cost of short and long evolutions beyond their products.
func BenchmarkExpmMultiply(b *testing.B) {
	for _, t := range []complex128{-0.1i, -0.1, -100i, -30} {
		b.Run(fmt.Sprint(t), func(b *testing.B) {
			energies := graph.Eager(nil, random(b, tensor.Float64, 1024))
			v := energies.Cos().Cast(tensor.Complex128)
			timeLeast(b, func() *graph.Value {
				later, err := linalg.ExpmMultiply(b.Context(), energies.Mul, t, v, linalg.ExpmOptions{})
				if err != nil {
					b.Fatal(err)
				}
				return later
			})
		})
	}
}

// timeLeast runs the benchmark's loop, and reports the fastest call too.
func timeLeast(b *testing.B, call func() *graph.Value) {
	least := time.Duration(1<<63 - 1)
	for b.Loop() {
		start := time.Now()
		if err := call().Err(); err != nil {
			b.Fatal(err)
		}
		least = min(least, time.Since(start))
	}
	b.ReportMetric(1e3*least.Seconds(), "least-ms")
}
