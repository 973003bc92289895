//go:build pjrt

package pjrt

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

// Buffer is a tensor on a client's device. It never changes, and holds its memory until
// [Buffer.Free] or [Client.Close].
type Buffer struct {
	client *Client
	spec   tensor.Spec
}

var errNotResident = fmt.Errorf("%w: the Buffer is nil, has been freed, or is another client's", tensor.ErrDevice)

// Binding gives a placeholder its buffer.
type Binding struct {
	Input  *graph.Value
	Buffer *Buffer
}

// Bind returns the Binding of input to b.
func Bind(input *graph.Value, b *Buffer) Binding { return Binding{input, b} }

// Upload copies a tensor from the host to the device.
func (c *Client) Upload(ctx context.Context, t *tensor.Tensor) (b *Buffer, err error) {
	err = c.whileOpen(ctx, func() error {
		if b, err = c.upload(t); err != nil {
			return fmt.Errorf("pjrt: uploading: %w", err)
		}
		return nil
	})
	return b, err
}

// RunResident is like [Client.Run], but reads its bindings where they are and leaves its outputs
// on the device, ready for the next run. Only inputs that have their own data are uploaded.
func (c *Client) RunResident(ctx context.Context, p *engine.Program, bindings ...Binding) (outputs []*Buffer, err error) {
	err = c.whileOpen(ctx, func() error {
		// The engine checks bindings as tensors, so each gets a placeholder that takes no memory.
		placeholders, resident := make([]engine.Binding, len(bindings)), map[*tensor.Tensor]*Buffer{}
		for i, b := range bindings {
			if c.live[b.Buffer] == nil {
				return fmt.Errorf("pjrt: binding %d: %w", i, errNotResident)
			}
			t, err := tensor.Zeros(b.Buffer.spec.DType)
			if err == nil {
				t, err = t.Broadcast(b.Buffer.spec.Shape...)
			}
			if err != nil {
				return fmt.Errorf("pjrt: binding %d: %w", i, err)
			}
			placeholders[i], resident[t] = engine.Bind(b.Input, t), b.Buffer
		}
		outputs, err = c.run(ctx, p, placeholders, resident)
		return err
	})
	return outputs, err
}

// Spec returns the dtype and a copy of the shape.
func (b *Buffer) Spec() tensor.Spec {
	if b == nil {
		return tensor.Spec{}
	}
	return tensor.Spec{DType: b.spec.DType, Shape: slices.Clone(b.spec.Shape)}
}

// Download waits for the buffer to be computed, and returns a column-major copy on the host.
func (b *Buffer) Download(ctx context.Context) (t *tensor.Tensor, err error) {
	if b == nil || b.client == nil {
		return nil, fmt.Errorf("pjrt: %w", errNotResident)
	}
	err = b.client.whileOpen(ctx, func() error {
		t, err = b.client.download(b)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("pjrt: downloading: %w", err)
	}
	return t, nil
}

// Free gives back the buffer's memory. It does nothing a second time, or after [Client.Close].
func (b *Buffer) Free() error {
	if b == nil || b.client == nil {
		return nil
	}
	return b.client.inTurn(context.Background(), func() error { return b.client.free(b) })
}
