package bench

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

// request is an m×k matrix full of a, and a k×n matrix of ones.
type request struct {
	m, k, n int
	a       float64
}

func full(x float64, shape ...int) *tensor.Tensor {
	return must(must(tensor.Scalar(x).Broadcast(shape...)).Clone())
}

func (r request) operands() (x, y *tensor.Tensor) { return full(r.a, r.m, r.k), full(1, r.k, r.n) }

// product is each element of the product, and slope the derivative of the sum of their
// squares by an element of the first matrix.
func (r request) product() float64 { return r.a * float64(r.k) }
func (r request) slope() float64   { return 2 * r.product() * float64(r.n) }

// service answers requests from state that all its callers share. Every element of an
// answer should be want.
type service struct {
	name   string
	answer func(r request) (got *tensor.Tensor, want float64)
}

func (s service) check(r request) error {
	got, want := s.answer(r)
	for _, x := range must(tensor.As[float64](got)).ColMajor() {
		if !(math.Abs(x-want) <= 1e-9*want) {
			return fmt.Errorf("%s of %+v has %v, want %v", s.name, r, x, want)
		}
	}
	return nil
}

func sumOfSquares(x, y *graph.Value) *graph.Value {
	z := einsum.Apply("ik,kj->ij", x, y)
	return z.Mul(z).Sum()
}

// changingShapes returns services that plan anew for each shape, and so fill every cache.
func changingShapes(ctx context.Context, e *engine.Engine) []service {
	x, y := graph.SymbolicInput(tensor.Float64, 2), graph.SymbolicInput(tensor.Float64, 2)
	running := func(v *graph.Value, want func(request) float64) func(request) (*tensor.Tensor, float64) {
		program := must(engine.Compile(v))
		return func(r request) (*tensor.Tensor, float64) {
			a, b := r.operands()
			return must(e.Run(ctx, program, engine.Bind(x, a), engine.Bind(y, b)))[0], want(r)
		}
	}
	eager := func(f func(x, y *graph.Value) *graph.Value, want func(request) float64) func(request) (*tensor.Tensor, float64) {
		return func(r request) (*tensor.Tensor, float64) {
			a, b := r.operands()
			return must(f(graph.Eager(nil, a), graph.Eager(nil, b)).Tensor()), want(r)
		}
	}
	rowSums := must(scanned(x, y))
	return []service{
		{"Contract", func(r request) (*tensor.Tensor, float64) {
			a, b := r.operands()
			return must(einsum.Contract("ik,kj,kj->ij", a, b, b)), r.product()
		}},
		{"a program", running(einsum.Apply("ik,kj->ij", x, y).Abs(), request.product)},
		{"a program's gradient", running(ad.GradOf(sumOfSquares(x, y), x), request.slope)},
		{"a loop", running(rowSums, request.product)},
		{"a norm", running(linalg.Norm(x).Add(y.Sum()), func(r request) float64 { return r.a*math.Sqrt(float64(r.m*r.k)) + float64(r.k*r.n) })},
		{"an eager gradient", eager(ad.Grad(sumOfSquares), request.slope)},
		{"Jit", eager(ad.Jit(ad.Grad(sumOfSquares)), request.slope)},
	}
}

// scanned multiplies x by y a row at a time.
func scanned(x, y *graph.Value) (*graph.Value, error) {
	_, rows, err := control.Scan(func(_, row []*graph.Value) (_, product []*graph.Value) {
		return nil, []*graph.Value{einsum.Apply("k,kj->j", row[0], y)}
	}, nil, []*graph.Value{x})
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

// fixedShapes returns services that use only a request's value, on matrices large enough
// for the pool of threads.
func fixedShapes(ctx context.Context, e *engine.Engine) []service {
	fixed := request{m: 128, k: 96, n: 128, a: 1}
	x, y := fixed.operands()
	expr := must(einsum.Parse("ik,kj->ij"))
	whole := must(einsum.NewPlan(ctx, expr, einsum.Specs(x, y), einsum.Options{}))
	sliced := must(einsum.NewPlan(ctx, must(einsum.Parse("sik,kj->ij")), einsum.Specs(full(1, 4, fixed.m, fixed.k), y), einsum.Options{Sliced: []int{'s'}}))
	bound := must(e.Bind(ctx, must(engine.Compile(sumOfSquares(graph.SymbolicData(x), graph.Data(y))))))
	quarters := func(r request) *tensor.Tensor { return full(r.a/4, 4, fixed.m, fixed.k) }
	return []service{
		{"a plan", func(r request) (*tensor.Tensor, float64) {
			z := full(0, fixed.m, fixed.n)
			return must(z, whole.RunInto(ctx, z, full(r.a, fixed.m, fixed.k), y)), r.a * fixed.product()
		}},
		{"a sliced job", func(r request) (*tensor.Tensor, float64) {
			o := must(einsum.Job{Scaled: true}.Run(ctx, sliced, quarters(r), y))
			return o.Value, math.Ldexp(r.a*fixed.product(), -o.Exponent)
		}},
		{"a plan's gradient", func(r request) (*tensor.Tensor, float64) {
			f := func(x *graph.Value) *graph.Value { return sliced.Apply(x, graph.Eager(nil, y)).Sum().Scale(r.a) }
			return must(ad.Grad(f)(graph.Eager(nil, quarters(r))).Tensor()), r.a * float64(fixed.n)
		}},
		{"a bound program", func(request) (*tensor.Tensor, float64) {
			return must(bound.Run(ctx))[0], float64(fixed.m*fixed.n) * fixed.product() * fixed.product()
		}},
	}
}

func randomRequest(rng *rand.Rand, maxSize int) request {
	return request{1 + rng.IntN(maxSize), 1 + rng.IntN(maxSize), 1 + rng.IntN(maxSize), 1 + rng.Float64()}
}

// The cache is small, so that entries are evicted while others run them.
func TestGoroutinesShareEverything(t *testing.T) {
	e := engine.New(engine.Options{CacheBytes: 64 << 10})
	services := append(changingShapes(t.Context(), e), fixedShapes(t.Context(), e)...)
	var wg sync.WaitGroup
	for i := range uint64(64) {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(i, 0))
			for _, s := range rng.Perm(2 * len(services)) {
				if err := services[s/2].check(randomRequest(rng, 3)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	if stats := e.Cache(); stats.Hits == 0 || stats.Evictions == 0 {
		t.Errorf("the cache was not put to the test: %+v", stats)
	}
}
