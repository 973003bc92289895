package emit

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/tensor"
)

// reduce takes the sum, max or min along distinct axes.
func (e *emitter) reduce(kind string, v value, axes []int) value {
	if len(axes) == 0 {
		return v
	}
	combine, start := "add", 0.0
	switch {
	case kind == "min":
		combine, start = "minimum", math.Inf(1)
	case kind == "max" && v.DType != tensor.Bool:
		combine, start = "maximum", math.Inf(-1)
	}
	scalar, out := v.shaped(nil), v.shaped(lists.At(v.Shape, without(ints.Range(v.rank()), axes)))
	body := e.region([]tensor.Spec{scalar, scalar}, func(in []value) []value { return []value{e.arithmetic(combine, in[0], in[1])} })
	return e.general("reduce", []tensor.Spec{out}, []value{v, e.fill(scalar, start)}, []string{body}, array("dimensions", axes))[0]
}

// any reports whether a bool tensor has a true element.
func (e *emitter) any(v value) value { return e.reduce("sum", v, ints.Range(v.rank())) }

// Without this, a GPU or a TPU rounds float32 operands to fewer bits.
const fullPrecision = "precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"

func (e *emitter) dot(op graph.Op, in []value, out tensor.Spec) value {
	c := attr[dotgeneral.Config](op, "config")
	if slices.Contains(lists.At(in[0].Shape, c.ContractA), 0) {
		return e.fill(out, 0)
	}
	work := out.DType
	if work == tensor.Bool {
		// Compilers differ on products of bool. A floating count of true terms never wraps to 0.
		work = tensor.Float32
	}
	a, b := e.cast(in[0], work), e.cast(in[1], work)
	if c.ConjA {
		a = e.conj(a)
	}
	if c.ConjB {
		b = e.conj(b)
	}
	for i, axis := range c.BatchA {
		size := max(a.Shape[axis], b.Shape[c.BatchB[i]])
		a, b = e.broadcast(a, with(a.Shape, axis, size), ints.Range(a.rank())), e.broadcast(b, with(b.Shape, c.BatchB[i], size), ints.Range(b.rank()))
	}
	freeA := without(ints.Range(a.rank()), slices.Concat(c.BatchA, c.ContractA))
	freeB := without(ints.Range(b.rank()), slices.Concat(c.BatchB, c.ContractB))
	shape := slices.Concat(lists.At(a.Shape, c.BatchA), lists.At(a.Shape, freeA), lists.At(b.Shape, freeB))
	product := e.op("dot_general", a.shaped(shape), []value{a, b}, dimensionNumbers(c), fullPrecision)

	// StableHLO puts the batch axes first, and tfx last.
	axes := ints.Range(len(shape))
	axes = slices.Concat(axes[len(c.BatchA):], axes[:len(c.BatchA)])
	if folded := attr[[]int](op, "transpose"); folded != nil {
		axes = lists.At(axes, folded)
	}
	return e.cast(e.transpose(product, axes), out.DType)
}

func dimensionNumbers(c dotgeneral.Config) string {
	var fields []string
	add := func(name string, axes []int) {
		if len(axes) > 0 {
			fields = append(fields, fmt.Sprintf("%s_dimensions = [%s]", name, list(axes, strconv.Itoa)))
		}
	}
	add("lhs_batching", c.BatchA)
	add("rhs_batching", c.BatchB)
	add("lhs_contracting", c.ContractA)
	add("rhs_contracting", c.ContractB)
	return "dot_dimension_numbers = #stablehlo.dot<" + strings.Join(fields, ", ") + ">"
}
