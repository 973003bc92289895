package transform

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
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
	c.used = lists.Map(f.params, func(v value) bool { _, used := c.program.View().Slot(v); return used })
	c.identity = digest([]byte(c.program.Fingerprint() + bits(c.used)))
	return c, nil
}

func digest(key []byte) string {
	hash := sha256.Sum256(key)
	return fmt.Sprintf("%x", hash[:16])
}

// String identifies the function by its structure.
func (f *Function) String() string {
	if f.identity != "" {
		return f.identity
	}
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
	if slices.ContainsFunc(args, opkit.IsTracked) {
		return f.Call(args...)
	}
	return f.runOn(args)
}

// runOn runs the function as one program, on eager values that need no history.
func (f *Function) runOn(args []value) ([]value, error) {
	var backend device.Backend
	for _, v := range args {
		if err := v.Err(); err != nil {
			return nil, err
		}
		backend = cmp.Or(backend, v.Backend())
	}
	if backend == nil {
		backend = cpu.Default()
	}
	in := lists.Map(args, backstage.Data)
	if lower.MemoryOf(backend) != nil {
		f.reuseScalars(in)
	}
	results, err := f.Run(backstage.Context(args), backend, in)
	return backstage.Results(args, results), err
}

// reuseScalars replaces each constant scalar by that of the last run, if they are the same. That
// one has a copy on the device already.
func (f *Function) reuseScalars(in []*tensor.Tensor) {
	last, scalars := f.lastScalars.Load(), make([]*tensor.Tensor, len(in))
	bytesOf := func(t *tensor.Tensor) []byte {
		return unsafe.Slice((*byte)((*strided.Array)(t).Data()), t.DType().Size())
	}
	for i, t := range in {
		if t.Rank() > 0 || !(*strided.Array)(t).IsConstant() {
			continue
		}
		if last != nil && (*last)[i].DType() == t.DType() && bytes.Equal(bytesOf((*last)[i]), bytesOf(t)) {
			in[i] = (*last)[i]
		}
		scalars[i] = in[i]
	}
	f.lastScalars.Store(&scalars)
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
