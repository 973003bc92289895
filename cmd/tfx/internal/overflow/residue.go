package overflow

import (
	"context"
	"fmt"
	"math/bits"
	"os"
	"sync"

	"github.com/tfx/tfx/tensor"
)

// prime is far from any power of two, so that no one's data is made of its multiples. A
// wrapped result has the true one's residue only if they differ by a multiple of 2^32 times it.
const prime = 7_046_029_254_386_353_139

// residue is an integer modulo the prime.
type residue uint64

func reduce(n int64) residue {
	if n %= prime; n < 0 {
		n += prime
	}
	return residue(n)
}

var registerResidues = sync.OnceValues(func() (tensor.DType, error) {
	return tensor.Register(tensor.Semiring[residue]{
		Identity: "tfx/overflow.residue/1",
		One:      1,
		Add:      func(a, b residue) residue { return (a + b) % prime },
		Mul: func(a, b residue) residue {
			high, low := bits.Mul64(uint64(a), uint64(b))
			_, r := bits.Div64(high, low, prime)
			return residue(r)
		},
	})
})

// checkResidues refuses a result that is not the contraction modulo the prime. This is for
// terms that cancel beyond the precision of float64, and runs in one process on the CPU.
func (c Contraction) checkResidues(ctx context.Context, result *tensor.Tensor) error {
	want, err := c.residues(ctx)
	if err != nil {
		return fmt.Errorf("checking that the result fits in %v: %w", result.DType(), err)
	}
	i := 0
	for n := range integers(result) {
		if reduce(n) != want[i] {
			if c.Job.Checkpoint != "" {
				_ = os.Remove(c.Job.Checkpoint) // it has only the wrapped result, which tfx merge would print
			}
			return tooLarge(result.DType(), 0)
		}
		i++
	}
	return nil
}

func (c Contraction) residues(ctx context.Context) ([]residue, error) {
	if _, err := registerResidues(); err != nil {
		return nil, err
	}
	plan, operands, err := mirror(ctx, c, nil, reduce)
	if err != nil {
		return nil, err
	}
	result, err := plan.Run(ctx, operands...)
	if err != nil {
		return nil, err
	}
	dense, err := tensor.As[residue](result)
	if err != nil {
		return nil, err
	}
	return dense.ColMajor(), nil
}
