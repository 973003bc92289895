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
	"github.com/tfx/tfx/internal/strided"
	"github.com/tfx/tfx/tensor"
)

// maxRank keeps a shape within the 2 KiB that go-xla has for the arguments of a call.
const maxRank = 128

var bufferTypes = map[tensor.DType]dtypes.DType{
	tensor.Bool: dtypes.Bool, tensor.Int32: dtypes.Int32, tensor.Int64: dtypes.Int64,
	tensor.Float32: dtypes.Float32, tensor.Float64: dtypes.Float64,
	tensor.Complex64: dtypes.Complex64, tensor.Complex128: dtypes.Complex128,
}

// execute returns the results of x on the host, and leaves nothing on the device.
func (c *Client) execute(x *executable, inputs []*tensor.Tensor) (outputs []*tensor.Tensor, err error) {
	var args, results []*xla.Buffer
	defer func() {
		for _, b := range slices.Concat(args, results) {
			err = errors.Join(err, b.Destroy())
		}
	}()
	for i, t := range inputs {
		b, err := c.upload(t)
		if err != nil {
			return nil, fmt.Errorf("pjrt: uploading input %d: %w", i, err)
		}
		args = append(args, b)
	}
	if results, err = x.Execute(args...).OnDeviceByNum(c.opts.Device).Done(); err != nil {
		return nil, fmt.Errorf("pjrt: running: %w", err)
	} else if len(results) != len(x.results) {
		return nil, fmt.Errorf("pjrt: the plugin gave %d results, not %d", len(results), len(x.results))
	}
	outputs = make([]*tensor.Tensor, len(results))
	for i, b := range results {
		if outputs[i], err = download(b, x.results[i]); err != nil {
			return nil, fmt.Errorf("pjrt: downloading output %d: %w", i, err)
		}
	}
	return outputs, nil
}

// upload reverses the axes, which makes column-major elements row-major ones.
func (c *Client) upload(t *tensor.Tensor) (_ *xla.Buffer, err error) {
	switch on := device.Of(t); {
	case on != nil:
		return nil, fmt.Errorf("%w: it is on %v; download it first", tensor.ErrDevice, on)
	case t.Rank() > maxRank:
		return nil, fmt.Errorf("%w: it has %d axes, and the limit is %d", tensor.ErrShape, t.Rank(), maxRank)
	case !(*strided.Array)(t).IsColMajor():
		if t, err = t.Clone(); err != nil {
			return nil, err
		}
	}
	return c.client.BufferFromHost().FromRawData(bytesOf(t), bufferTypes[t.DType()], emit.Reversed(t.Shape())).ToDeviceNum(c.opts.Device).Done()
}

// download takes the spec that the module declares, whose axes are reversed.
func download(b *xla.Buffer, spec tensor.Spec) (*tensor.Tensor, error) {
	dtype, err := b.DType()
	if err != nil {
		return nil, err
	}
	shape, err := b.Dimensions()
	if err != nil {
		return nil, err
	}
	if dtype != bufferTypes[spec.DType] || !slices.Equal(shape, spec.Shape) {
		return nil, fmt.Errorf("the plugin gave %v%v for %v", dtype, shape, spec)
	}
	t, err := tensor.Zeros(spec.DType, emit.Reversed(shape)...)
	if err != nil || t.Len() == 0 {
		return t, err
	}
	return t, b.ToHost(bytesOf(t))
}

func bytesOf(t *tensor.Tensor) []byte {
	if t.Len() == 0 {
		return make([]byte, 0, 1) // a plugin may refuse a null pointer
	}
	return unsafe.Slice((*byte)((*strided.Array)(t).Data()), t.Len()*t.DType().Size())
}
