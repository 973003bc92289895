package emit

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/tensor"
)

// value is a tensor in a module. Its shape is shared, and never changes.
type value struct {
	name string
	tensor.Spec
	uniform any // the value of every element, if that is known
}

func (v value) rank() int { return len(v.Shape) }

func (v value) meta() graph.Meta { return graph.MetaOf(v.Spec) }

func (v value) as(dtype tensor.DType) tensor.Spec { return tensor.Spec{DType: dtype, Shape: v.Shape} }

func (v value) shaped(shape []int) tensor.Spec { return tensor.Spec{DType: v.DType, Shape: shape} }

func specs(values []value) []tensor.Spec {
	return lists.Map(values, func(v value) tensor.Spec { return v.Spec })
}

// emitter writes the function main, in MLIR's generic syntax, which changes least
// between versions of StableHLO.
type emitter struct {
	ctx context.Context
	*block
	params   []value
	names    int
	nesting  int // of calls of program
	failures []error
	err      error // the first failure to write a constant
}

// block is the body of main or of a region.
type block struct {
	text   strings.Builder
	indent string
	status *value // of the ops so far; nil if none can fail
}

func newEmitter(ctx context.Context) *emitter {
	return &emitter{ctx: ctx, block: &block{indent: "    "}}
}

var elementTypes = map[tensor.DType]string{
	tensor.Bool: "i1", tensor.Int32: "i32", tensor.Int64: "i64", tensor.Float32: "f32", tensor.Float64: "f64",
	tensor.Complex64: "complex<f32>", tensor.Complex128: "complex<f64>",
}

func typeOf(spec tensor.Spec) string {
	text := []byte("tensor<")
	for _, size := range spec.Shape {
		text = append(strconv.AppendInt(text, int64(size), 10), 'x')
	}
	return string(text) + elementTypes[spec.DType] + ">"
}

func list[T any](items []T, text func(T) string) string {
	return strings.Join(lists.Map(items, text), ", ")
}

func names(values []value) string { return list(values, func(v value) string { return v.name }) }

func types(values []value) string { return list(specs(values), typeOf) }

func declare(values []value) string {
	return list(values, func(v value) string { return v.name + ": " + typeOf(v.Spec) })
}

// array returns an attribute that lists numbers.
func array(name string, numbers []int) string {
	if len(numbers) == 0 {
		return name + " = array<i64>"
	}
	return name + " = array<i64: " + list(numbers, strconv.Itoa) + ">"
}

func (e *emitter) fresh(spec tensor.Spec) value {
	e.names++
	return value{name: "%" + strconv.Itoa(e.names), Spec: spec}
}

// op writes a StableHLO op that has one result.
func (e *emitter) op(name string, out tensor.Spec, in []value, attrs ...string) value {
	return e.general(name, []tensor.Spec{out}, in, nil, attrs...)[0]
}

// apply writes an op whose result is like its last input.
func (e *emitter) apply(name string, in ...value) value { return e.op(name, in[len(in)-1].Spec, in) }

func (e *emitter) general(name string, out []tensor.Spec, in []value, regions []string, attrs ...string) []value {
	results := lists.Map(out, e.fresh)
	fmt.Fprintf(&e.text, `%s%s = "stablehlo.%s"(%s)`, e.indent, names(results), name, names(in))
	if regions != nil {
		fmt.Fprintf(&e.text, " (%s)", strings.Join(regions, ", "))
	}
	if attrs != nil {
		fmt.Fprintf(&e.text, " {%s}", strings.Join(attrs, ", "))
	}
	resultTypes := types(results)
	if len(results) > 1 {
		resultTypes = "(" + resultTypes + ")"
	}
	fmt.Fprintf(&e.text, " : (%s) -> %s\n", types(in), resultTypes)
	return results
}

// end writes the last op of a block.
func (e *emitter) end(name string, results []value) {
	fmt.Fprintf(&e.text, "%s%q(%s) : (%s) -> ()\n", e.indent, name, names(results), types(results))
}

// within calls write with b as the current block.
func (e *emitter) within(b *block, write func()) {
	outer := e.block
	e.block = b
	write()
	e.block = outer
}

func (e *emitter) newBlock() *block { return &block{indent: e.indent + "  "} }

// close ends b, and returns it as a region.
func (e *emitter) close(b *block, params []value, results func() []value) string {
	e.within(b, func() { e.end("stablehlo.return", results()) })
	var label string
	if len(params) > 0 {
		label = fmt.Sprintf("%s^bb0(%s):\n", e.indent, declare(params))
	}
	return "{\n" + label + b.text.String() + e.indent + "}"
}

// region returns the region that computes body. It may use the values around it.
func (e *emitter) region(in []tensor.Spec, body func(params []value) []value) string {
	params := lists.Map(in, e.fresh)
	return e.close(e.newBlock(), params, func() []value { return body(params) })
}
