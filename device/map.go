package device

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Func is a function of elements. Its arguments have one dtype, except that the
// first of Select is bool. Later versions may add functions.
type Func uint8

// The functions. They follow NumPy's: Max and Min propagate NaN, and the Sign of
// a complex number has modulus 1. An integer Pow with a negative exponent makes
// a kernel fail with [ErrNegativePower].
const (
	Add Func = iota + 1
	Sub
	Mul
	Div
	Pow
	Max
	Min
	Equal
	NotEqual
	Less
	LessEqual
	Neg
	Conj
	Real
	Imag
	Abs
	Sign
	Exp
	Expm1
	Log
	Log1p
	Sin
	Cos
	Tanh
	Sqrt
	Rsqrt
	Select
	Cast
)

// ErrNegativePower is the error for an integer raised to a negative integer power.
var ErrNegativePower = errors.New("an integer cannot be raised to a negative power; convert it to a floating dtype first")

// funcs gives the kinds of dtype that each function takes, in NumPy's letters
// and u for user-defined.
var funcs = [...]struct {
	name  string
	arity int
	kinds string
}{
	Add: {"add", 2, "bifcu"}, Sub: {"sub", 2, "ifc"}, Mul: {"mul", 2, "bifcu"}, Div: {"div", 2, "fc"}, Pow: {"pow", 2, "ifc"},
	Max: {"max", 2, "bif"}, Min: {"min", 2, "bif"},
	Equal: {"equal", 2, "bifc"}, NotEqual: {"not_equal", 2, "bifc"}, Less: {"less", 2, "bif"}, LessEqual: {"less_equal", 2, "bif"},
	Neg: {"neg", 1, "ifc"}, Conj: {"conj", 1, "c"}, Real: {"real", 1, "c"}, Imag: {"imag", 1, "c"},
	Abs: {"abs", 1, "ifc"}, Sign: {"sign", 1, "ifc"},
	Exp: {"exp", 1, "fc"}, Expm1: {"expm1", 1, "fc"}, Log: {"log", 1, "fc"}, Log1p: {"log1p", 1, "fc"},
	Sin: {"sin", 1, "fc"}, Cos: {"cos", 1, "fc"}, Tanh: {"tanh", 1, "fc"}, Sqrt: {"sqrt", 1, "fc"}, Rsqrt: {"rsqrt", 1, "fc"},
	Select: {"select", 3, "bifcu"}, Cast: {"cast", 1, "bifc"},
}

func (f Func) valid() bool { return Add <= f && f <= Cast }

// String returns the function's name, such as "less_equal".
func (f Func) String() string {
	if !f.valid() {
		return fmt.Sprintf("Func(%d)", uint8(f))
	}
	return funcs[f].name
}

// Result returns the dtype of f on arguments of the given dtype, or 0 if f does
// not take them. That of Cast is named by its [Term].
func (f Func) Result(arg tensor.DType) tensor.DType {
	kind := "?biiffccu"[min(arg, tensor.Complex128+1)]
	switch {
	case !f.valid() || !arg.Valid() || strings.IndexByte(funcs[f].kinds, kind) < 0:
		return 0
	case Equal <= f && f <= LessEqual:
		return tensor.Bool
	case f == Real || f == Imag || f == Abs:
		return arg.Real()
	}
	return arg
}

// Map is an expression that is evaluated at each index of a shape, and then
// perhaps reduced, in one pass over memory.
//
// Its values are numbered: first the operands, then the terms. The last is the
// one that is stored. On a user-defined dtype it can be only one Add, Mul or
// Select of all the operands in order, with no reduction.
type Map struct {
	Shape    []int
	Operands []Operand
	Terms    []Term
	// Reduce is 0, or else Add, Max or Min, which combines the values along the
	// axes in Reduced. The rounding error of a sum grows only with the logarithm
	// of its length. Max and Min need something to combine.
	Reduce  Func
	Reduced []int
	// Strides are those of the result for each axis of Shape, in elements, and
	// are ignored on a reduced axis.
	Strides []int

	_ struct{} // so that literals name their fields, and more can be added
}

// Operand is a tensor that a Map reads.
type Operand struct {
	DType   tensor.DType
	Strides []int // for each axis of the Map, in elements
}

// Term applies a function to earlier values of a Map.
type Term struct {
	Func  Func
	Args  []int
	DType tensor.DType // of the result
}

// DType returns the dtype of value i, or 0 if there is no such value.
func (m *Map) DType(i int) tensor.DType {
	switch {
	case m == nil || i < 0 || i >= len(m.Operands)+len(m.Terms):
		return 0
	case i < len(m.Operands):
		return m.Operands[i].DType
	}
	return m.Terms[i-len(m.Operands)].DType
}

// Validate reports whether the Map is well formed.
func (m *Map) Validate() error {
	if m == nil {
		return errors.New("device: the Map is nil")
	}
	if _, err := strided.Count(m.Shape, 1); err != nil {
		return err
	}
	malformed := func(op Operand) bool { return !op.DType.Valid() || len(op.Strides) != len(m.Shape) }
	if len(m.Operands) == 0 || slices.ContainsFunc(m.Operands, malformed) || len(m.Strides) != len(m.Shape) {
		return errors.New("device: a Map needs operands with dtypes, and strides for every axis")
	}
	for i, term := range m.Terms {
		if !m.wellTyped(term, len(m.Operands)+i) {
			return fmt.Errorf("device: term %d of a Map, %v, has the wrong arguments or dtype", i, term)
		}
	}
	result := m.DType(len(m.Operands) + len(m.Terms) - 1)
	for _, axis := range m.Reduced {
		known := m.Reduce == Add || m.Reduce == Max || m.Reduce == Min
		if !known || m.Reduce.Result(result) == 0 || axis < 0 || axis >= len(m.Shape) || m.Shape[axis] == 0 && m.Reduce != Add {
			return fmt.Errorf("device: a Map of %v%v cannot take the %v over axis %d", result, m.Shape, m.Reduce, axis)
		}
	}
	userDefined := slices.ContainsFunc(m.Operands, func(op Operand) bool { return op.DType.IsUserDefined() })
	if userDefined && (len(m.Terms) != 1 || len(m.Reduced) > 0 || !result.IsUserDefined() ||
		!slices.Equal(m.Terms[0].Args, ints.Range(len(m.Operands)))) {
		return errors.New("device: a Map on a user-defined dtype must be one Add, Mul or Select")
	}
	return nil
}

func (m *Map) wellTyped(term Term, id int) bool {
	if !term.Func.valid() || len(term.Args) != funcs[term.Func].arity || slices.Min(term.Args) < 0 || slices.Max(term.Args) >= id {
		return false
	}
	arg := m.DType(term.Args[len(term.Args)-1])
	for i, id := range term.Args {
		if condition := term.Func == Select && i == 0; condition && m.DType(id) != tensor.Bool || !condition && m.DType(id) != arg {
			return false
		}
	}
	if term.Func == Cast {
		return Cast.Result(arg) != 0 && Cast.Result(term.DType) != 0
	}
	return term.DType != 0 && term.DType == term.Func.Result(arg)
}
