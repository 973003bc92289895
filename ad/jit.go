package ad

import (
	"errors"
	"slices"

	"github.com/tfx/tfx/internal/cache"
	"github.com/tfx/tfx/internal/transform"
)

// maxTraces is about how many signatures a jitted function remembers.
const maxTraces = 256

// Jit returns f as a compiled program. f is traced once for each set of dtypes and
// shapes, and so cannot read its arguments; functions of the same structure share
// their kernels and buffer plans. Put Jit outermost: under another transform, f's
// operations are applied one by one.
//
// The values that f captures are inputs of the program, but are taken when it is traced,
// so pass as arguments those that you replace between calls: a replacement is not seen, and
// gets no derivative. A trace is not kept if it captures a traced value, or if any [Tape] is
// used while it is made.
func Jit[F Func](f F) F {
	const op, weight = "jit", 1 << 20
	type trace struct {
		fn       *transform.Function
		captured []value
	}
	traces, g := cache.New[trace](maxTraces*weight), general(op, f)
	return special[F](op, func(args ...value) ([]value, error) {
		key, concrete := transform.Signature(transform.Metas(args))
		if !concrete {
			return g(args...)
		}
		t, found := traces.Get(key)
		if !found {
			before := tapeUses.Load()
			var err error
			if t.fn, t.captured, err = transform.Trace(g, args); err != nil {
				return nil, err
			}
			if !slices.ContainsFunc(t.captured, transform.IsTracked) && tapeUses.Load() == before {
				traces.Put(key, t, weight)
			}
		}
		results, err := t.fn.Apply(slices.Concat(args, t.captured)...)
		if errors.Is(err, ErrNoDerivative) {
			// Eagerly, a derivative can be taken at nearby points.
			return g(args...)
		}
		return results, err
	})
}
