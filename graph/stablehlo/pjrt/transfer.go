//go:build pjrt

package pjrt

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	xla "github.com/gomlx/go-xla/pkg/pjrt"
	"github.com/gomlx/go-xla/pkg/types/dtypes"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph/stablehlo/internal/emit"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// maxRank keeps a shape within the 2 KiB that go-xla has for the arguments of a call.
const maxRank = 128

var bufferTypes = map[tensor.DType]dtypes.DType{
	tensor.Bool: dtypes.Bool, tensor.Int32: dtypes.Int32, tensor.Int64: dtypes.Int64,
	tensor.Float32: dtypes.Float32, tensor.Float64: dtypes.Float64,
	tensor.Complex64: dtypes.Complex64, tensor.Complex128: dtypes.Complex128,
}

// execute uploads the inputs that are not resident, for this run only. The caller must free
// the results, even if there is an error.
func (c *Client) execute(x *executable, inputs []*tensor.Tensor, resident map[*tensor.Tensor]*Buffer) (results []*Buffer, err error) {
	var uploaded []*Buffer
	defer func() { err = errors.Join(err, c.free(uploaded...)) }()
	args := make([]*xla.Buffer, len(inputs))
	for i, t := range inputs {
		b := resident[t]
		if b == nil {
			if b, err = c.upload(t); err != nil {
				return nil, fmt.Errorf("pjrt: uploading input %d: %w", i, err)
			}
			uploaded = append(uploaded, b)
		}
		args[i] = c.live[b]
	}
	handles, err := x.Execute(args...).OnDeviceByNum(c.opts.Device).Done()
	if err != nil {
		return nil, fmt.Errorf("pjrt: running: %w", err)
	}
	results = lists.Map(handles, c.adopt)
	if len(results) != len(x.results) {
		return results, fmt.Errorf("pjrt: the plugin gave %d results, not %d", len(results), len(x.results))
	}
	for i, b := range results {
		b.spec = tensor.Spec{DType: x.results[i].DType, Shape: emit.Reversed(x.results[i].Shape)}
	}
	return results, nil
}

func (c *Client) adopt(handle *xla.Buffer) *Buffer {
	b := &Buffer{client: c}
	c.live[b] = handle
	return b
}

func (c *Client) free(buffers ...*Buffer) (err error) {
	for _, b := range buffers {
		if handle, ok := c.live[b]; ok {
			err = errors.Join(err, handle.Destroy())
			delete(c.live, b)
		}
	}
	return err
}

// upload reverses the axes, which makes column-major elements row-major ones.
func (c *Client) upload(t *tensor.Tensor) (_ *Buffer, err error) {
	switch on := device.Of(t); {
	case !t.DType().Valid():
		return nil, tensor.ErrNil
	case t.DType().IsUserDefined():
		return nil, fmt.Errorf("%w: %v is user-defined", tensor.ErrDType, t.DType())
	case on != nil:
		return nil, fmt.Errorf("%w: it is on %v; download it first", tensor.ErrDevice, on)
	case t.Rank() > maxRank:
		return nil, fmt.Errorf("%w: it has %d axes, and the limit is %d", tensor.ErrShape, t.Rank(), maxRank)
	case !(*strided.Array)(t).IsColMajor():
		if t, err = t.Clone(); err != nil {
			return nil, err
		}
	}
	handle, err := c.client.BufferFromHost().FromRawData(bytesOf(t), bufferTypes[t.DType()], emit.Reversed(t.Shape())).ToDeviceNum(c.opts.Device).Done()
	if err != nil {
		return nil, err
	}
	b := c.adopt(handle)
	b.spec = t.Spec()
	return b, nil
}

func (c *Client) download(b *Buffer) (*tensor.Tensor, error) {
	handle, ok := c.live[b]
	if !ok {
		return nil, errNotResident
	}
	dtype, err := handle.DType()
	if err != nil {
		return nil, err
	}
	shape, err := handle.Dimensions()
	if err != nil {
		return nil, err
	}
	if dtype != bufferTypes[b.spec.DType] || !slices.Equal(emit.Reversed(shape), b.spec.Shape) {
		return nil, fmt.Errorf("the plugin gave %v%v for %v, whose axes it reverses", dtype, shape, b.spec)
	}
	t, err := tensor.Zeros(b.spec.DType, b.spec.Shape...)
	if err != nil || t.Len() == 0 {
		return t, err
	}
	return t, handle.ToHost(bytesOf(t))
}

func bytesOf(t *tensor.Tensor) []byte {
	if t.Len() == 0 {
		return make([]byte, 0, 1) // a plugin may refuse a null pointer
	}
	return unsafe.Slice((*byte)((*strided.Array)(t).Data()), t.Len()*t.DType().Size())
}
