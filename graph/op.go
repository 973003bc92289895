package graph

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/tensor"
)

// Op is a pure function from tensors to tensors. One defined outside tfx must
// also be an [Evaluator] or an [Expander].
//
// Two Ops with the same name and attributes must be the same function, in every
// process: programs and their caches treat them as one.
type Op interface {
	// Name returns a short name, such as "transpose".
	Name() string
	// Attrs returns the parameters, if there are any.
	Attrs() []Attr
	// Infer returns what is known of the outputs, or an error if the inputs provably
	// do not fit. It is called while tracing, and again with concrete shapes before
	// the op runs. It must not change in.
	Infer(in []Meta) ([]Meta, error)
}

// Attr is a parameter of an Op. The %v form of its value identifies it, or if that is
// a *tensor.Tensor or an eager *Value, its dtype, shape and elements do.
type Attr struct {
	Name  string
	Value any
}

// Evaluator is an Op that computes on whole tensors. The sizes of its outputs may
// depend on data, and what follows it in a program is planned when they are known.
type Evaluator interface {
	Op
	// Eval returns tensors that agree with Infer. They may be views of in, which
	// is read-only, and must not be changed afterwards. If backend has memory of its
	// own, in is there and the results must be: see device.Download and device.Upload.
	Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error)
}

// Expander is an Op that stands for other operations, which may depend on sizes.
// It is expanded as soon as those are concrete: while tracing if possible, and
// otherwise when a program runs, once for each set of shapes. One with a derivative
// rule of its own stays whole until then.
type Expander interface {
	Op
	// Expand returns the outputs, computed from inputs of concrete shapes.
	Expand(ctx context.Context, in []*Value) ([]*Value, error)
}

// Describe returns the text that identifies op, such as "transpose{axes=[1 0]}". The nil
// op of a leaf is "leaf".
func Describe(op Op) string {
	if op == nil {
		return "leaf"
	}
	attrs := op.Attrs()
	if len(attrs) == 0 {
		return op.Name()
	}
	var text strings.Builder
	text.WriteString(op.Name())
	for i, attr := range attrs {
		fmt.Fprintf(&text, "%c%s=%v", "{ "[min(i, 1)], attr.Name, identify(attr.Value))
	}
	return text.String() + "}"
}

// identify returns a hash in place of a tensor, whose %v form is rounded and abridged.
func identify(x any) any {
	if v, ok := x.(*Value); ok && v.Err() == nil && v.data != nil {
		x = v.data
	}
	t, ok := x.(*tensor.Tensor)
	if !ok {
		return x
	}
	t, err := device.Download(t)
	if err != nil {
		return fmt.Sprintf("%p", x)
	}
	hash := sha256.New()
	for element := range t.Values() {
		_, _ = fmt.Fprintln(hash, element)
	}
	return fmt.Sprintf("%v#%x", t.Spec(), hash.Sum(nil)[:16])
}

func checkCount(in []Meta, least, most int) error {
	if len(in) < least || len(in) > most {
		return fmt.Errorf("it cannot take %d inputs", len(in))
	}
	return nil
}
