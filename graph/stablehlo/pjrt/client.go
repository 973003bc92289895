//go:build pjrt

package pjrt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/emirpasic/gods/maps/linkedhashmap"
	xla "github.com/gomlx/go-xla/pkg/pjrt"

	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/graph/stablehlo/internal/emit"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// Options configure a [Client]. The zero value gives the defaults.
type Options struct {
	// Plugin has the plugin's own options, such as "preallocate": false for CUDA. A value is a
	// string, an int64, an []int64, a float32 or a bool.
	Plugin map[string]any
	// Device numbers one of the plugin's devices, from 0.
	Device int
	// CacheEntries bounds the compiled programs that are kept. The default is 64.
	CacheEntries int

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Client runs programs on one device of a plugin. It is safe for concurrent use, and
// takes calls in turn.
type Client struct {
	turn   chan struct{} // held while using the fields below
	client *xla.Client   // nil once closed
	opts   Options
	cache  *linkedhashmap.Map // of executables, the least recently used first
	stats  engine.CacheStats
	live   map[*Buffer]*xla.Buffer
}

type executable struct {
	*xla.LoadedExecutable
	results []tensor.Spec
	mayFail bool // whether a status follows them
}

var errClosed = errors.New("pjrt: the Client is closed, or did not come from Open")

// Open loads the plugin in the file at path, which stays loaded until the process ends.
func Open(path string, opts Options) (*Client, error) {
	if opts.CacheEntries < 0 {
		return nil, fmt.Errorf("pjrt: CacheEntries is %d; it must not be negative", opts.CacheEntries)
	}
	// A relative path would be taken for a name to search for.
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("pjrt: %w", err)
	}
	plugin, err := xla.GetPlugin(path)
	if err != nil || plugin == nil {
		return nil, fmt.Errorf("pjrt: %w", cmp.Or(err, fmt.Errorf("%s has no API", path)))
	}
	client, err := plugin.NewClient(opts.Plugin)
	if err != nil {
		return nil, fmt.Errorf("pjrt: starting %s: %w", path, err)
	}
	if n := client.NumDevices(); opts.Device < 0 || opts.Device >= n {
		return nil, errors.Join(fmt.Errorf("pjrt: %s has %d devices, and so no device %d", path, n, opts.Device), client.Destroy())
	}
	opts.CacheEntries = cmp.Or(opts.CacheEntries, 64)
	return &Client{turn: make(chan struct{}, 1), client: client, opts: opts, cache: linkedhashmap.New(), live: map[*Buffer]*xla.Buffer{}}, nil
}

// inTurn calls f when no other call is under way.
func (c *Client) inTurn(ctx context.Context, f func() error) error {
	if c == nil || c.turn == nil {
		return errClosed
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// whileOpen is inTurn for a call that needs the plugin.
func (c *Client) whileOpen(ctx context.Context, f func() error) error {
	return c.inTurn(ctx, func() error {
		if c.client == nil {
			return errClosed
		}
		return f()
	})
}

// Run is like [engine.Engine.Run]. It copies the inputs, which must be on the host, to the
// device, and the outputs back. It compiles p unless it has one with the same
// fingerprint for inputs of the same shapes. The plugin's work cannot be cancelled,
// so ctx is heeded only before it compiles and before it runs.
func (c *Client) Run(ctx context.Context, p *engine.Program, bindings ...engine.Binding) (outputs []*tensor.Tensor, err error) {
	err = c.whileOpen(ctx, func() (err error) {
		results, err := c.run(ctx, p, bindings, nil)
		defer func() { err = errors.Join(err, c.free(results...)) }()
		outputs = make([]*tensor.Tensor, len(results))
		for i, b := range results {
			if outputs[i], err = c.download(b); err != nil {
				return fmt.Errorf("pjrt: downloading output %d: %w", i, err)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return outputs, nil
}

// run leaves the outputs on the device. A tensor that is a key of resident stands for its buffer.
func (c *Client) run(ctx context.Context, p *engine.Program, bindings []engine.Binding, resident map[*tensor.Tensor]*Buffer) ([]*Buffer, error) {
	inputs, err := emit.Tensors(p, bindings)
	if err != nil {
		return nil, err
	}
	if i := slices.Index(inputs, nil); i >= 0 {
		return nil, fmt.Errorf("pjrt: input %d, a placeholder of %v, has no binding", i, p.Inputs()[i].Meta)
	}
	specs := lists.Map(inputs, (*tensor.Tensor).Spec)
	x, err := c.compile(ctx, p, specs)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	results, err := c.execute(x, inputs, resident)
	if err == nil && x.mayFail {
		status := results[len(results)-1]
		results = results[:len(results)-1]
		err = errors.Join(c.failure(ctx, p, specs, status), c.free(status))
	}
	if err != nil {
		return nil, errors.Join(err, c.free(results...))
	}
	return results, nil
}

// failure returns the error that a status stands for. It exports p again, since what was
// compiled may have been traced at other lines.
func (c *Client) failure(ctx context.Context, p *engine.Program, specs []tensor.Spec, status *Buffer) error {
	t, err := c.download(status)
	if err != nil {
		return fmt.Errorf("pjrt: downloading the status: %w", err)
	}
	number, err := t.At()
	if err != nil || number == int32(0) {
		return err
	}
	m, err := emit.ColumnMajor(ctx, p, specs)
	if err != nil {
		return err
	}
	if i := int(number.(int32)) - 1; 0 <= i && i < len(m.Failures) {
		return m.Failures[i]
	}
	return fmt.Errorf("pjrt: the program ended with the unknown status %d", number)
}

func (c *Client) compile(ctx context.Context, p *engine.Program, specs []tensor.Spec) (*executable, error) {
	raw := []byte(p.Fingerprint())
	for _, s := range specs {
		raw = lower.AppendSpec(raw, s.DType, s.Shape)
	}
	key := string(raw)
	if x, found := c.cache.Get(key); found {
		c.stats.Hits++
		c.cache.Remove(key)
		c.cache.Put(key, x)
		return x.(*executable), nil
	}
	c.stats.Misses++
	m, err := emit.ColumnMajor(ctx, p, specs)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	if c.cache.Size() == c.opts.CacheEntries {
		c.stats.Evictions++
		if err := c.evict(); err != nil {
			return nil, err
		}
	}
	loaded, err := c.client.Compile().WithStableHLO([]byte(m.Text)).Done()
	if err != nil {
		return nil, fmt.Errorf("pjrt: %w", err)
	}
	x := &executable{loaded, m.Results, len(m.Failures) > 0}
	c.cache.Put(key, x)
	return x, nil
}

// evict destroys the oldest executable. Left to the collector, it could outlive the client.
func (c *Client) evict() error {
	oldest := c.cache.Iterator()
	oldest.Next()
	x := oldest.Value().(*executable)
	c.cache.Remove(oldest.Key())
	return x.Destroy()
}

// Cache returns the counts of the compiled programs. Their bytes are not known.
func (c *Client) Cache() (stats engine.CacheStats) {
	_ = c.inTurn(context.Background(), func() error {
		stats = c.stats
		stats.Entries = c.cache.Size()
		return nil
	})
	return stats
}

// Close waits for a run that is under way, and frees what the client holds in the plugin,
// its buffers too. It does nothing a second time.
func (c *Client) Close() error {
	return c.inTurn(context.Background(), func() (err error) {
		if c.client == nil {
			return nil
		}
		err = c.free(slices.Collect(maps.Keys(c.live))...)
		for !c.cache.Empty() {
			err = errors.Join(err, c.evict())
		}
		err = errors.Join(err, c.client.Destroy())
		c.client = nil
		return err
	})
}
