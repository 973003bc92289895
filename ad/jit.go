package ad

import (
	"errors"

	"github.com/tfx/tfx/internal/symbolic/transform"
)

// Jit returns a function that gives f's results, and computes them as one compiled program.
//
// Each call traces f on placeholders, which have no data, so it sees whatever f captures as it
// is then. It compiles only if the graph is new: if an operation, a parameter of one, a dtype or
// a shape has changed. Tensors and numbers are inputs of the program, and may change freely. To
// run a program with no tracing, use engine.Compile. About 256 programs are kept, and fewer if they
// are large. What f computes from captured values alone is computed eagerly, on every call.
//
// Put Jit outermost. If an argument, or a value that f captures, is traced or is being
// differentiated, f's operations are applied one by one.
//
// The function is as safe for concurrent use as f is.
func Jit[F Func](f F) F {
	const op = "jit"
	eager := general(op, f)
	compiled := transform.Jit(op, eager)
	return special[F](op, func(args ...value) ([]value, error) {
		results, err := compiled(args...)
		if errors.Is(err, ErrNoDerivative) {
			// Eagerly, a derivative can be taken at nearby points.
			return eager(args...)
		}
		return results, err
	})
}
