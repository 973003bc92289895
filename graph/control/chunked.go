package control

import (
	"context"
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/transform"
)

// chunked is a scan of n steps as a scan of √n rematerialized scans, and one more
// for the steps that are left over.
type chunked struct{ plain loop }

func (chunked) Name() string { return "rematerialized_scan" }

func (c chunked) Attrs() []graph.Attr { return c.plain.Attrs() }

func (c chunked) Infer(in []graph.Meta) ([]graph.Meta, error) { return c.plain.Infer(in) }

// Depends implements transform.Dependent.
func (c chunked) Depends(in []bool, flow transform.Flow) []bool { return c.plain.Depends(in, flow) }

// HasUserRules implements transform.UserRuled.
func (c chunked) HasUserRules() bool { return c.plain.HasUserRules() }

func (c chunked) Expand(_ context.Context, in []value) ([]value, error) {
	l := c.plain
	carries, xs, constants := parts(l, in)
	n := l.length
	if l.xs > 0 {
		n, _ = xs[0].Dim(xs[0].Rank() - 1).Int()
	}
	size := int(math.Sqrt(float64(n)))
	if size < 2 {
		return graph.ApplyAll(l, in...)
	}
	chunks := n / size
	chunk := func(length int, carry, xs []value) ([]value, error) {
		l.length = length
		return transform.Remat(func(in ...value) ([]value, error) { return graph.ApplyAll(l, in...) }, slices.Concat(carry, xs, constants)...)
	}
	out, err := loop{length: chunks}.run(carries, lists.Map(xs, func(x value) value {
		last := x.Rank() - 1
		return x.Slice(last, 0, chunks*size, 1).ReshapeSym(append(x.Dims()[:last], graph.Size(size), graph.Size(chunks))...)
	}), func(carry, x []value) ([]value, error) { return chunk(size, carry, x) })
	if err != nil {
		return nil, err
	}
	for i, y := range out[l.carries:] {
		out[l.carries+i] = y.ReshapeSym(append(y.Dims()[:y.Rank()-2], graph.Size(chunks*size))...)
	}
	if chunks*size == n {
		return out, nil
	}
	tail, err := chunk(n-chunks*size, out[:l.carries], lists.Map(xs, func(x value) value { return x.Slice(x.Rank()-1, chunks*size, n, 1) }))
	for i := l.carries; i < len(tail); i++ {
		tail[i] = graph.Concatenate(tail[i].Rank()-1, out[i], tail[i])
	}
	return tail, err
}
