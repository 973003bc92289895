package einsum

import (
	"context"
	"fmt"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// cacheBytes bounds the memory of the cached plans.
const cacheBytes = 32 << 20

// plans holds the plans of Contract and of graphs, by expression, dtypes and shapes.
var plans = cache.New[*contract.Plan](cacheBytes)

// CacheStats counts the look-ups of a cache since the process started, and what
// it holds now. Its fields are Hits, Misses, Evictions, Entries and Bytes.
type CacheStats = cache.Stats

// PlanCache returns the counts of the cache of plans that [Contract] and [Apply]
// share, though an eager product of two operands may need none. It holds up to
// 32 MiB of them, and evicts those not used lately.
func PlanCache() CacheStats { return plans.Stats() }

// Contract evaluates expr on the operands, on the default CPU back end or on the
// device that holds them all, and returns a new column-major tensor there. It keeps
// the plans of recent calls, so a repeated expression with the same shapes is not
// planned again.
//
// For cancellation or any option, use a [Plan].
func Contract(expr string, operands ...*tensor.Tensor) (*tensor.Tensor, error) {
	return contractCached(expr, nil, operands)
}

// Contract is like the function [Contract].
func (e *Expr) Contract(operands ...*tensor.Tensor) (*tensor.Tensor, error) {
	if e == nil {
		e = new(Expr)
	}
	return contractCached(e.text, e, operands)
}

// contractCached parses text only if it has no plan and expr is nil.
func contractCached(text string, expr *Expr, operands []*tensor.Tensor) (*tensor.Tensor, error) {
	var buffer [256]byte
	key := appendText(buffer[:0], text, expr != nil && !expr.letters)
	var memory device.Memory
	for _, t := range operands {
		if t == nil {
			t = new(tensor.Tensor)
		}
		key = lower.AppendSpec(key, t.DType(), (*strided.Array)(t).Shape())
		if memory == nil && (*strided.Array)(t).Buffer() != nil {
			memory = lower.MemoryOf(device.Of(t))
		}
	}
	if memory != nil {
		key = lower.AppendDevice(key, memory)
	}
	ctx := context.Background()
	p, found := plans.Get(key)
	if !found || memory == nil && p.Backend != cpu.Default() || memory != nil && p.Memory != memory {
		var err error
		if expr == nil {
			if expr, err = Parse(text); err != nil {
				return nil, err
			}
		}
		if p, err = expr.planToRun(ctx, Specs(operands...), memory); err != nil {
			return nil, err
		}
	}
	result, grown, err := p.RunKnown(ctx, operands)
	if grown {
		plans.Put(key, p, p.Footprint())
	}
	return result, err
}

// planToRun spares the search if there is no room for the result.
func (e *Expr) planToRun(ctx context.Context, operands []tensor.Spec, memory device.Memory) (*contract.Plan, error) {
	b, err := e.bind(operands)
	if err != nil {
		return nil, err
	}
	if err := contract.CheckRoom(memory, b.ResultBytes()); err != nil {
		return nil, fmt.Errorf("einsum: the result: %w", err)
	}
	return contract.Choose(ctx, b, contract.Options{Backend: memory})
}

// cachedPlan returns the default plan for operands. Its steps suit any back end.
func (e *Expr) cachedPlan(ctx context.Context, operands []tensor.Spec) (*contract.Plan, error) {
	key := appendText(nil, e.text, !e.letters)
	for _, op := range operands {
		key = lower.AppendSpec(key, op.DType, op.Shape)
	}
	if p, found := plans.Get(key); found {
		return p, nil
	}
	b, err := e.bind(operands)
	if err != nil {
		return nil, err
	}
	p, err := contract.Choose(ctx, b, contract.Options{})
	if err == nil {
		plans.Put(key, p, p.Footprint())
	}
	return p, err
}

// appendText starts a cache key. The text of integer labels must not find a
// plan when it is given as an expression.
func appendText(key []byte, text string, integers bool) []byte {
	head := 2 * len(text)
	if integers {
		head++
	}
	return append(lower.AppendInts(key, head), text...)
}
