package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// Options configure an [Engine]. The zero value gives the defaults.
type Options struct {
	// Backend runs the kernels. The default is cpu.Default(). If it has memory of
	// its own, the inputs must be there, and the outputs will be.
	Backend device.Backend
	// CacheBytes bounds the memory of the bindings that are kept, though the latest
	// is kept whatever its size. The default is 64 MiB.
	CacheBytes int

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Engine runs programs on one back end. It is safe for concurrent use.
type Engine struct {
	backend device.Backend
	cache   *cache.Cache[prepared]
}

// prepared is a stage that has been planned: code, or else its expansion.
type prepared struct {
	code      *lower.Code
	expansion *expansion
}

// New returns an engine.
func New(opts Options) *Engine {
	if opts.Backend == nil {
		opts.Backend = cpu.Default()
	}
	return &Engine{opts.Backend, cache.New[prepared](cmp.Or(opts.CacheBytes, 64<<20))}
}

// CacheStats counts the look-ups of a cache, and what it holds. Its fields are
// Hits, Misses, Evictions, Entries and Bytes.
type CacheStats = cache.Stats

// Cache returns the counts of the engine's cache. A program is one entry for each
// set of input shapes and strides, and more if it expands or is planned in mid-run. Programs
// with the same fingerprint share entries.
func (e *Engine) Cache() CacheStats {
	if e == nil || e.cache == nil {
		return CacheStats{}
	}
	return e.cache.Stats()
}

// Bind checks the bindings and every size that follows from them, and plans the
// program as far as it can without data. A failure of an operation is a
// *graph.Error, with the line that traced it.
func (e *Engine) Bind(ctx context.Context, p *Program, bindings ...Binding) (*Bound, error) {
	if e == nil || e.cache == nil {
		return nil, errors.New("engine: an Engine must come from New")
	}
	if p.NumOutputs() == 0 {
		return nil, errors.New("engine: a Program must come from Compile")
	}
	inputs, err := p.gather(bindings, false)
	if err != nil {
		return nil, err
	}
	return e.bind(ctx, p, inputs)
}

func (e *Engine) bind(ctx context.Context, p *Program, inputs []*tensor.Tensor) (*Bound, error) {
	if err := lower.PlaceAll(e.backend, inputs); err != nil {
		return nil, fmt.Errorf("engine: %w", err)
	}
	first, err := e.prepare(ctx, p, 0, inputs)
	if err != nil {
		return nil, err
	}
	// If the first stage expands, so does the whole program.
	if first.expansion != nil {
		return first.expansion.bind(ctx, e, inputs)
	}
	return &Bound{e, p, inputs, first.code}, nil
}

// Run binds the program and runs it.
func (e *Engine) Run(ctx context.Context, p *Program, bindings ...Binding) ([]*tensor.Tensor, error) {
	bound, err := e.Bind(ctx, p, bindings...)
	if err != nil {
		return nil, err
	}
	return bound.Run(ctx)
}

// shared is the engine of Eval, for the default back end that it was made with.
var shared atomic.Pointer[Engine]

// Eval compiles one value and runs it, on the default CPU back end.
func Eval(v *graph.Value, bindings ...Binding) (*tensor.Tensor, error) {
	p, err := Compile(v)
	if err != nil {
		return nil, err
	}
	e := shared.Load()
	if e == nil || e.backend != cpu.Default() {
		e = New(Options{})
		shared.Store(e)
	}
	outputs, err := e.Run(context.Background(), p, bindings...)
	if err != nil {
		return nil, err
	}
	return outputs[0], nil
}

// prepare returns the plan of stage s for inputs laid out like the given ones.
func (e *Engine) prepare(ctx context.Context, p *Program, s int, inputs []*tensor.Tensor) (prepared, error) {
	var room [512]byte
	key := room[:0]
	if len(inputs) > 32 {
		key = make([]byte, 0, 32*len(inputs))
	}
	key = lower.AppendInts(append(key, p.fingerprint[:]...), s)
	for _, t := range inputs {
		key = lower.AppendKey(key, t)
	}
	if ready, found := e.cache.Get(key); found {
		return ready, nil
	}
	// The later stages are checked as far as they can be, before any work is done.
	if s == 0 && len(p.stages) > 1 {
		metas := make([]graph.Meta, len(p.metas))
		for slot, t := range inputs {
			metas[slot] = graph.MetaOf(t.Spec())
		}
		if err := p.infer(metas); err != nil {
			return prepared{}, err
		}
	}
	ready, weight, err := e.plan(ctx, p, s, inputs)
	if err == nil {
		e.cache.Put(key, ready, weight)
	}
	return ready, err
}

func (e *Engine) plan(ctx context.Context, p *Program, s int, inputs []*tensor.Tensor) (ready prepared, bytes int, err error) {
	st := &p.stages[s]
	if !st.expands {
		l, err := p.newLowering(st, inputs)
		if err == nil {
			ready.code, err = l.build(ctx, e.backend)
		}
		if err == nil {
			return ready, ready.code.Held, nil
		} else if !errors.Is(err, lower.ErrExpand) {
			return ready, 0, err
		}
	}
	if s == 0 {
		st = &stage{end: len(p.code), inputs: st.inputs, results: ints.Range(len(p.outputs))}
	}
	if ready.expansion, err = p.retrace(lower.WithBackend(ctx, e.backend), st, inputs); err != nil {
		return ready, 0, err
	}
	return ready, 512 * len(ready.expansion.program.metas), nil
}
