package transform

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

type compiled struct {
	program  *engine.Program
	used     []bool // of the parameters
	identity string
}

func (f *Function) compile() (c compiled, err error) {
	if len(f.outputs) == 0 {
		return c, errors.New("a function must return a value")
	}
	if c.program, err = engine.Compile(f.outputs...); err != nil {
		return c, err
	}
	c.used = Map(f.params, func(v value) bool { _, used := c.program.View().Slot(v); return used })
	hash := sha256.Sum256([]byte(c.program.Fingerprint() + bits(c.used)))
	c.identity = fmt.Sprintf("%x", hash[:16])
	return c, nil
}

// String identifies the function by its structure.
func (f *Function) String() string {
	c, _ := f.compiled()
	return c.identity
}

// Run computes the outputs as one program. They are new and column-major.
func (f *Function) Run(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	c, err := f.compiled()
	if err != nil {
		return nil, err
	}
	bindings := make([]engine.Binding, 0, len(in))
	for i, t := range in {
		if c.used[i] {
			bindings = append(bindings, engine.Bind(f.params[i], t))
		}
	}
	return EngineFor(backend).Run(ctx, c.program, bindings...)
}

// Apply runs the function as one program, or if its operations are to have a history
// applies them one by one.
func (f *Function) Apply(args ...value) ([]value, error) {
	if slices.ContainsFunc(args, IsTracked) {
		return f.Call(args...)
	}
	return graph.ApplyAll(program{f}, args...)
}

// program is the op that runs a function as a whole.
type program struct{ *Function }

func (program) Name() string { return "jit" }

func (p program) Attrs() []graph.Attr { return []graph.Attr{{Name: "body", Value: p.Function}} }

func (p program) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return p.Run(ctx, backend, in)
}

// maxEngines bounds the back ends that are kept alive for their engines' caches.
const maxEngines = 8

var engines struct {
	sync.Mutex
	backends []device.Backend // newest first
	of       []*engine.Engine
}

// EngineFor returns the engine that runs functions on a back end.
func EngineFor(backend device.Backend) *engine.Engine {
	engines.Lock()
	defer engines.Unlock()
	if i := slices.Index(engines.backends, backend); i >= 0 {
		return engines.of[i]
	}
	kept := min(len(engines.of), maxEngines-1)
	engines.backends = append([]device.Backend{backend}, engines.backends[:kept]...)
	engines.of = append([]*engine.Engine{engine.New(engine.Options{Backend: backend})}, engines.of[:kept]...)
	return engines.of[0]
}
