package cpu

import (
	"context"
	"fmt"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu/internal/factor"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// Factorize implements device.Factorizer. It always uses the built-in kernels, even
// if the back end has a BLAS.
func (b *Backend) Factorize(ctx context.Context, f device.Factorization, results, operands []unsafe.Pointer) error {
	if err := b.check(dotgeneral.Problem{Summed: []dotgeneral.Axis{{Size: f.M}, {Size: f.N}}}, f.DType); err != nil {
		return err
	}
	if f.K < 0 || f.Kind == device.LeadingSVD && (f.K == 0 || f.K > min(f.M, f.N)) {
		return fmt.Errorf("cpu: %w: K is %d for a %d×%d matrix", tensor.ErrShape, f.K, f.M, f.N)
	}
	return factor.Run(ctx, b.set, b.threads, f, results, operands)
}
