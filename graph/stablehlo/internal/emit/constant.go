package emit

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/tensor"
)

// maxConstantBytes bounds a constant, whose text is twice as long.
const maxConstantBytes = 256 << 20

// constant returns t. What t repeats by broadcasting is written once.
func (e *emitter) constant(t *tensor.Tensor) value {
	spec := t.Spec()
	if spec.DType.IsUserDefined() {
		return e.fresh(spec) // and whatever uses it is refused
	}
	if t.Len() == 0 {
		return e.fill(spec, 0)
	}
	v, err := e.distinct(t)
	if err != nil {
		e.err = cmp.Or(e.err, fmt.Errorf("stablehlo: making a constant of %v: %w", spec, err))
		return e.fresh(spec)
	}
	return e.broadcast(v, spec.Shape, ints.Range(len(spec.Shape)))
}

// distinct returns t with size 1 on each axis that it repeats along.
func (e *emitter) distinct(t *tensor.Tensor) (_ value, err error) {
	if on := device.Of(t); on != nil {
		return value{}, fmt.Errorf("%w: it is on %v; download it, or make it a placeholder", tensor.ErrDevice, on)
	}
	for axis, stride := range t.Strides() {
		if stride == 0 {
			if t, err = t.Slice(axis, 0, 1, 1); err != nil {
				return value{}, err
			}
		}
	}
	if hostmem.Bytes(t.Shape(), t.DType().Size()) > maxConstantBytes {
		return value{}, unsupported("it is over %s; make it a placeholder", hostmem.FormatBytes(maxConstantBytes))
	}
	if t.Len() == 1 {
		x, err := t.At(make([]int, t.Rank())...)
		return e.uniform(t.Spec(), x), err
	}
	if t.DType() == tensor.Bool {
		// MLIR's versions differ in how they pack bits.
		numbers, err := t.Cast(tensor.Int32)
		if err != nil {
			return value{}, err
		}
		return e.cast(e.constant(numbers), tensor.Bool), nil
	}
	if t, err = t.Transpose(Reversed(ints.Range(t.Rank()))...); err != nil {
		return value{}, err
	}
	var raw []byte
	for x := range t.Values() {
		if raw, err = binary.Append(raw, binary.LittleEndian, x); err != nil {
			return value{}, err
		}
	}
	return e.dense(tensor.Spec{DType: t.DType(), Shape: Reversed(t.Shape())}, fmt.Sprintf(`"0x%X"`, raw)), nil
}

func (e *emitter) dense(spec tensor.Spec, elements string) value {
	return e.op("constant", spec, nil, fmt.Sprintf("value = dense<%s> : %s", elements, typeOf(spec)))
}

// uniform returns the tensor that is x throughout, which must have the dtype's Go type.
func (e *emitter) uniform(spec tensor.Spec, x any) value {
	if slices.Contains(spec.Shape, 0) {
		return e.dense(spec, "")
	}
	v := e.dense(tensor.Spec{DType: spec.DType}, literal(x))
	v.uniform = x
	return e.broadcast(v, spec.Shape, nil)
}

// fill is like uniform for a number that is converted to the dtype.
func (e *emitter) fill(spec tensor.Spec, x float64) value {
	// These cannot fail for a built-in dtype.
	t, _ := tensor.Scalar(x).Cast(spec.DType)
	converted, _ := t.At()
	return e.uniform(spec, converted)
}

func (e *emitter) index(i int) value { return e.uniform(tensor.Spec{DType: tensor.Int64}, int64(i)) }

func literal(x any) string {
	switch x := x.(type) {
	case float32:
		return floatLiteral(float64(x), fmt.Sprintf("0x%08X", math.Float32bits(x)))
	case float64:
		return floatLiteral(x, fmt.Sprintf("0x%016X", math.Float64bits(x)))
	case complex64:
		return "(" + literal(real(x)) + ", " + literal(imag(x)) + ")"
	case complex128:
		return "(" + literal(real(x)) + ", " + literal(imag(x)) + ")"
	}
	return fmt.Sprint(x)
}

// floatLiteral gives all the digits of a float32 too, since MLIR reads it as a float64 first.
func floatLiteral(x float64, bits string) string {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return bits
	}
	digits, exponent, scaled := strings.Cut(strconv.FormatFloat(x, 'g', -1, 64), "e")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if scaled {
		return digits + "e" + exponent
	}
	return digits
}
