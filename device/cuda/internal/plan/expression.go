package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/tensor"
)

// typeNames are those of scalar.cuh.
var typeNames = map[tensor.DType]string{
	tensor.Bool: "bool", tensor.Int32: "int", tensor.Int64: "Long", tensor.Float32: "float", tensor.Float64: "double",
	tensor.Complex64: "Complex64", tensor.Complex128: "Complex128",
}

// expression is the values of a device.Map: its operands, then its terms. With no
// operands it is zero.
type expression struct {
	operands []tensor.DType
	terms    []device.Term
	result   tensor.DType
	inPlace  bool // whether the result may be the memory of an operand
}

// productOf returns the product of one or two operands, in the result's dtype.
func productOf(result tensor.DType, operands []tensor.DType, conjugate ...bool) expression {
	e := expression{operands: operands, result: result}
	apply := func(f device.Func, args ...int) int {
		e.terms = append(e.terms, device.Term{Func: f, Args: args, DType: result})
		return len(e.operands) + len(e.terms) - 1
	}
	var factors []int
	for i, dtype := range operands {
		factor := i
		if dtype != result {
			factor = apply(device.Cast, factor)
		}
		if i < len(conjugate) && conjugate[i] {
			factor = apply(device.Conj, factor)
		}
		factors = append(factors, factor)
	}
	if len(factors) == 2 {
		apply(device.Mul, factors...)
	}
	return e
}

// copyOf returns one operand as it is.
func copyOf(dtype tensor.DType) expression { return productOf(dtype, []tensor.DType{dtype}) }

func integerPow(t device.Term) bool {
	return t.Func == device.Pow && t.DType.IsInteger()
}

func (e expression) mayFail() bool { return slices.ContainsFunc(e.terms, integerPow) }

// each returns how many elements a thread should have in flight: enough to hide the
// latency of memory, and few enough for its registers.
func (e expression) each() int {
	if len(e.operands) > 6 {
		return 1
	}
	return 4
}

// largest returns the tensor, among the operands, of which the loops read most bytes.
func (e expression) largest(loops nest) (t int, bytes float64) {
	for i, dtype := range e.operands {
		if read := loops.elements(1+i) * float64(dtype.Size()); read > bytes {
			t, bytes = 1+i, read
		}
	}
	return t, bytes
}

// definitions returns the type Result and the function evaluate.
func (e expression) definitions() string {
	var text strings.Builder
	fmt.Fprintf(&text, "typedef %s Result;\nDEVICE Result evaluate(const Parameters& p, const Offsets& at) {\n", typeNames[e.result])
	if len(e.operands) == 0 {
		return text.String() + "  return ring::zero<Result>();\n}\n"
	}
	for i, dtype := range e.operands {
		fmt.Fprintf(&text, "  const auto v%d = load<%s>(p, %d, at.of[%[3]d]);\n", i, typeNames[dtype], 1+i)
	}
	for i, t := range e.terms {
		function, args := "op_"+t.Func.String(), make([]string, len(t.Args))
		for k, id := range t.Args {
			args[k] = fmt.Sprint("v", id)
		}
		switch {
		case t.Func == device.Cast:
			function = "cast<" + typeNames[t.DType] + ">"
		case t.Func == device.Mul:
			function = "ring::mul"
		case integerPow(t):
			function, args = "integer_pow", append(args, "p.failed")
		}
		fmt.Fprintf(&text, "  const %s v%d = %s(%s);\n", typeNames[t.DType], len(e.operands)+i, function, strings.Join(args, ", "))
	}
	fmt.Fprintf(&text, "  return v%d;\n}\n", len(e.operands)+len(e.terms)-1)
	return text.String()
}

// reducer returns the functions identity and combine.
func reducer(f device.Func) string {
	// A cast saturates, so an infinity gives the least or greatest of any type but bool.
	identity := map[device.Func]string{
		device.Add: "ring::zero<Result>()",
		device.Max: "op_min(cast<Result>(-infinity()), Result{})",
		device.Min: "cast<Result>(infinity())",
	}[f]
	combine := "op_" + f.String()
	if f == device.Add {
		combine = "ring::add"
	}
	return fmt.Sprintf("DEVICE Result identity() { return %s; }\nDEVICE Result combine(Result x, Result y) { return %s(x, y); }\n", identity, combine)
}
