package guest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/internal/run/lower"
)

const (
	cacheBytes = 32 << 20
	// fewOperands is how many are planned in a moment, with the default options.
	fewOperands = 6
)

var (
	recent = cache.New[*Plan](cacheBytes)

	// A handle is never used twice, so a stale one is an error and not another plan.
	handles    sync.Map
	lastHandle atomic.Uint64
)

// Keep returns a handle for p, which is never 0.
func Keep(p *Plan) uint64 {
	handle := lastHandle.Add(1)
	handles.Store(handle, p)
	return handle
}

// Find returns the plan of a handle.
func Find(handle uint64) (*Plan, error) {
	if p, found := handles.Load(handle); found {
		return p.(*Plan), nil
	}
	return nil, errors.New("the plan has been freed, or was never made")
}

// Free ends a handle.
func Free(handle uint64) { handles.Delete(handle) }

// Cached returns the default plan, from a recent call if it can. It does not keep text.
func Cached(poll Poll, text []byte, operands []Array) (*Plan, error) {
	var room [256]byte
	key := append(lower.AppendInts(room[:0], cpu.Default().Threads(), len(text)), text...)
	for i := range operands {
		spec, err := operands[i].spec()
		if err != nil {
			return nil, fmt.Errorf("operand %d: %w", i, err)
		}
		key = lower.AppendSpec(key, spec.DType, spec.Shape)
	}
	if p, found := recent.Get(key); found {
		return p, nil
	}
	p, err := planByDefault(poll, string(text), operands)
	if err == nil {
		p.key = append(p.key, key...)
		p.reweigh()
	}
	return p, err
}

func planByDefault(poll Poll, text string, operands []Array) (*Plan, error) {
	if len(operands) > fewOperands {
		return NewPlan(poll, text, operands, Options{})
	}
	return newPlan(context.Background(), text, operands, einsum.Options{})
}

// reweigh tells the cache if the plan has grown, as it does for each new set of strides.
func (p *Plan) reweigh() {
	if bytes := int64(p.plan.Footprint()); p.weight.Load() != bytes {
		p.weight.Store(bytes)
		recent.Put(p.key, p, int(bytes))
	}
}

// Einsum contracts operands into result by the default plan.
func Einsum(poll Poll, text []byte, operands []Array, result *Array) error {
	p, err := Cached(poll, text, operands)
	if err != nil {
		return err
	}
	defer p.reweigh()
	return p.Run(poll, operands, result, nil)
}
