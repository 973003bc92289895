package blocks

import (
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// Most matrices are so small that an operation on each would take longer than its factorization.
// So those that have no history are cut apart and joined directly.

// plain returns the elements of a value on the host that is not being differentiated, or nil.
func plain(v value) *strided.Array {
	if v.Err() != nil || opkit.IsTracked(v) || device.Of(backstage.Data(v)) != nil {
		return nil
	}
	return (*strided.Array)(backstage.Data(v))
}

// Matrices returns the matrix of each charge.
func (t Tensor) Matrices() []value {
	a := plain(t.Value)
	if a == nil || !a.IsColMajor() {
		return lists.Map(t.matrices, func(m matrix) value {
			return t.Value.Slice(0, m.offset, m.offset+m.size[0]*m.size[1], 1).Reshape(m.size[:]...)
		})
	}
	return backstage.Results([]value{t.Value}, lists.Map(t.matrices, func(m matrix) *tensor.Tensor {
		return (*tensor.Tensor)(strided.New(unsafe.Add(a.Data(), m.offset*t.Value.DType().Size()), a.DType(), m.size[:], []int{1, m.size[0]}))
	}))
}

// MapMatrices returns the tensor that has f of each matrix in its place.
func (t Tensor) MapMatrices(f func(value) value) Tensor {
	return Tensor{t.Structure, concatenate(t.Value, lists.Map(t.Matrices(), f))}
}

// concatenate returns the elements of each part in turn, which have one dtype. If there are none, it has that of like.
func concatenate(like value, parts []value) value {
	if len(parts) == 0 {
		return like.Slice(0, 0, 0, 1)
	}
	arrays := lists.Map(parts, plain)
	if slices.Contains(arrays, nil) || parts[0].Backend() == nil && slices.ContainsFunc(arrays, (*strided.Array).IsConstant) {
		return graph.Concatenate(0, lists.Map(parts, func(v value) value { return v.Reshape(-1) })...)
	}
	length, size := 0, parts[0].DType().Size()
	for _, a := range arrays {
		length += a.Len()
	}
	whole, err := lower.Empty(nil, parts[0].DType(), []int{length})
	if err != nil {
		return graph.Fail("concatenate", err)
	}
	rest := unsafe.Slice((*byte)((*strided.Array)(whole).Data()), length*size)
	for _, a := range arrays {
		a.Runs(func(to, from, step, n int) {
			run := n
			if step != 1 {
				run = 1
			}
			for k := 0; k < n; k += run {
				copy(rest[(to+k)*size:], unsafe.Slice((*byte)(unsafe.Add(a.Data(), (from+k*step)*size)), run*size))
			}
		})
		rest = rest[a.Len()*size:]
	}
	return backstage.Results(parts, []*tensor.Tensor{whole})[0]
}
