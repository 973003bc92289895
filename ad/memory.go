package ad

import (
	"context"
	"errors"
	"fmt"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// Remat returns f such that reverse mode keeps only its arguments, and computes its
// intermediates again when it needs them. It does not call f again, so it also keeps what
// f captured, and the results of any [Custom] function that f called on eager values.
func Remat[F Func](f F) F {
	return special[F]("remat", func(args ...value) ([]value, error) { return transform.Remat(general("remat", f), args...) })
}

// Checkpoint computes v now, on e or if that is nil on the default back end. Programs
// go on from the result as from a leaf with data, but derivatives pass through it to
// all that v came from. v must need no bindings.
func Checkpoint(ctx context.Context, e *engine.Engine, v *graph.Value) *graph.Value {
	const op = "checkpoint"
	if err := opkit.Check(op, v); err != nil {
		return graph.Fail(op, err)
	} else if !v.IsTraced() {
		return v
	}
	if e == nil {
		e = transform.EngineFor(cpu.Default())
	}
	var data []*tensor.Tensor
	var results []value
	program, err := engine.Compile(v)
	if err == nil {
		data, err = e.Run(ctx, program)
	}
	if err == nil {
		results, err = backstage.Attach(transform.Tie(op), []value{v}, data...)
	}
	if _, unbound := errors.AsType[*engine.UnboundInputError](err); unbound {
		err = fmt.Errorf("%w; a value that needs bindings, as in a traced function, cannot be computed yet, so use Remat", err)
	}
	if err != nil {
		return graph.Fail(op, err, v)
	}
	return results[0]
}
