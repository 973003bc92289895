// Package backstage has the parts of package graph that engines and transforms need, and
// users do not. What graph exports is permanent, and these may change.
package backstage

import (
	"context"
	"sync/atomic"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/hook"
	"github.com/tfx/tfx/tensor"
)

type value = *graph.Value

// Each is documented in package graph, where hook.go names the function behind it.
var (
	Attach     = hook.Graph.Attach.(func(op graph.Op, inputs []value, results ...*tensor.Tensor) ([]value, error))
	Blame      = hook.Graph.Blame.(func(n *graph.Node, in []graph.Meta, cause error) *graph.Error)
	Context    = hook.Graph.Context.(func([]value) context.Context)
	Dot        = hook.Graph.Dot.(func(vLabels, wLabels, resultLabels []int) graph.Op)
	DotLabeled = hook.Graph.DotLabeled.(func(v, w value, vLabels, wLabels, resultLabels []int) value)
	Evaluate   = hook.Graph.Evaluate.(func(context.Context, graph.Evaluator, device.Backend, []*tensor.Tensor) ([]*tensor.Tensor, error))
	Expand     = hook.Graph.Expand.(func(context.Context, graph.Expander, []value) ([]value, error))
	MetaText   = hook.Graph.MetaText.(func(m graph.Meta, name func(value) string) string)
	Parameter  = hook.Graph.Parameter.(func(graph.Meta) value)
	Reapply    = hook.Graph.Reapply.(func(n *graph.Node, inputs ...value) ([]value, error))
	Recall     = hook.Graph.Recall.(func(n *graph.Node, inputs ...value) ([]value, error))
	Record     = hook.Graph.Record.(func(r hook.Recorder, v value, marks ...hook.Recorder) value)

	Argument    = hook.Graph.Argument.(func(like value, in *hook.Jit) value)
	Data        = hook.Graph.Data.(func(value) *tensor.Tensor)
	Edges       = hook.Graph.Edges.(func(*graph.Node) (in, out []value))
	IsWeak      = hook.Graph.IsWeak.(func(value) bool)
	JitOf       = hook.Graph.JitOf.(func([]value) *hook.Jit)
	Keep        = hook.Graph.Keep.(func(value) value)
	Now         = hook.Graph.Now.(func() uint64)
	Recorders   = hook.Graph.Recorders.(func(value) []hook.Recorder)
	Results     = hook.Graph.Results.(func(inputs []value, results []*tensor.Tensor) []value)
	Seed        = hook.Graph.Seed.(func(like value) value)
	SharedMeta  = hook.Graph.SharedMeta.(func(value) graph.Meta)
	Placeholder = hook.Graph.Placeholder.(func(m graph.Meta, values ...value) value)
	Superseded  = hook.Graph.Superseded.(func(value) *atomic.Bool)
)
