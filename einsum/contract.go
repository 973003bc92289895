package einsum

import (
	"context"
	"fmt"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// cacheBytes bounds the memory of the cached plans.
const cacheBytes = 32 << 20

// plans holds the plans of Contract and of graphs, by expression, dtypes and shapes.
var plans = cache.New[*Plan](cacheBytes)

// CacheStats counts the look-ups of a cache since the process started, and what
// it holds now. Its fields are Hits, Misses, Evictions, Entries and Bytes.
type CacheStats = cache.Stats

// PlanCache returns the counts of the cache of plans that [Contract] and [Apply]
// share. It holds up to 32 MiB of them, and evicts those not used lately.
func PlanCache() CacheStats { return plans.Stats() }

// Contract evaluates expr on the operands, on the default CPU back end or on the
// device that holds them all, and returns a new column-major tensor there. It keeps
// the plans of recent calls, so a repeated expression with the same shapes is not
// planned again.
//
// For cancellation or any option, use a [Plan].
func Contract(expr string, operands ...*tensor.Tensor) (*tensor.Tensor, error) {
	return contract(expr, nil, operands)
}

// Contract is like the function [Contract].
func (e *Expr) Contract(operands ...*tensor.Tensor) (*tensor.Tensor, error) {
	if e == nil {
		e = new(Expr)
	}
	return contract(e.text, e, operands)
}

// contract parses text only if it has no plan and expr is nil.
func contract(text string, expr *Expr, operands []*tensor.Tensor) (*tensor.Tensor, error) {
	var buffer [256]byte
	key := appendText(buffer[:0], text, expr != nil && !expr.letters)
	var memory device.Memory
	for _, t := range operands {
		if t == nil {
			t = new(tensor.Tensor)
		}
		key = lower.AppendSpec(key, t.DType(), array(t).Shape())
		if memory == nil && array(t).Buffer() != nil {
			memory = lower.MemoryOf(device.Of(t))
		}
	}
	if memory != nil {
		key = lower.AppendDevice(key, memory)
	}
	ctx := context.Background()
	p, found := plans.Get(key)
	if !found || memory == nil && p.backend != cpu.Default() || memory != nil && p.memory != memory {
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
	if memory != nil {
		if err := checkDevice(memory, operands); err != nil {
			return nil, err
		}
	}
	before := p.programs.Load()
	result, _, err := p.run(ctx, operands, newTensor, nil)
	if p.programs.Load() != before {
		plans.Put(key, p, p.bytes())
	}
	return result, err
}

// planToRun spares the search if there is no room for the result.
func (e *Expr) planToRun(ctx context.Context, operands []tensor.Spec, memory device.Memory) (*Plan, error) {
	b, err := e.bind(operands)
	if err != nil {
		return nil, err
	}
	if err := checkRoom(memory, b.resultBytes()); err != nil {
		return nil, fmt.Errorf("einsum: the result: %w", err)
	}
	return b.plan(ctx, e, operands, Options{Backend: memory})
}

// cachedPlan returns the default plan for operands. Its steps suit any back end.
func (e *Expr) cachedPlan(ctx context.Context, operands []tensor.Spec) (*Plan, error) {
	key := appendText(nil, e.text, !e.letters)
	for _, op := range operands {
		key = lower.AppendSpec(key, op.DType, op.Shape)
	}
	p, found := plans.Get(key)
	if !found {
		var err error
		if p, err = newPlan(ctx, e, operands, Options{}); err != nil {
			return nil, err
		}
		plans.Put(key, p, p.bytes())
	}
	return p, nil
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

// bytes estimates the memory that a plan keeps alive.
func (p *Plan) bytes() int {
	const perPlan, perTensor, perLabel = 1024, 256, 64
	bytes := perPlan
	for _, prog := range p.compiled() {
		bytes += prog.Held
	}
	for _, labels := range p.schedule.labels {
		bytes += perTensor + perLabel*len(labels)
	}
	return bytes
}
