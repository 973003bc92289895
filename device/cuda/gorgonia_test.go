//go:build gorgonia

package cuda

import (
	"errors"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cuda/internal/plan"
	"github.com/tfx/tfx/device/devicetest"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/testing/residencytest"
	"github.com/tfx/tfx/tensor"
)

func borrow(t *testing.T) (cu.CUContext, *Backend) {
	gpu, err := cu.GetDevice(0)
	must(t, err)
	context, err := gpu.RetainPrimaryCtx()
	must(t, err)
	b, err := OpenContext(context, Options{})
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(b.Close(), gpu.ReleasePrimaryCtx())) })
	return context, b
}

func TestGorgoniaConformance(t *testing.T) {
	_, b := borrow(t)
	residencytest.Run(t, b)
	b.planner.Route, b.pool.exact = plan.BLAS, true
	devicetest.TestBackend(t, b)
}

func TestGorgoniaPointers(t *testing.T) {
	context, b := borrow(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	must(t, cu.PushCurrentCtx(context))
	own, err := cu.MemAlloc(32)
	must(t, err)
	must(t, b.Upload(*(*unsafe.Pointer)(unsafe.Pointer(&own)), unsafe.Slice((*byte)(unsafe.Pointer(&[4]float64{1, 2, 3, 4})), 32)))

	ok := checked(t)
	a := ok(b.Wrap(own, f64, 2, 2))
	square := ok(einsum.Contract("ij,jk->ik", a, a))
	pointer, err := b.Pointer(square)
	must(t, err)
	got := slices.Collect(ok(device.Download(ok(b.Wrap(pointer, f64, 4)))).Values())
	if want := []any{7.0, 10.0, 15.0, 22.0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	must(t, errors.Join(square.Free(), a.Free()))

	for name, c := range map[string]struct {
		data cu.DevicePtr
		n    int
	}{"too long": {own + 8, 4}, "misaligned": {own + 4, 1}, "negative": {own, -1}, "null": {0, 1}} {
		if _, err := b.Wrap(c.data, f64, c.n); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
	if _, err := b.Pointer(tensor.Scalar(1.0)); !errors.Is(err, tensor.ErrDevice) {
		t.Errorf("a host tensor gave %v", err)
	}

	// The memory is still the caller's, and the context still current.
	must(t, cu.MemFree(own))
	_, err = cu.PopCurrentCtx()
	must(t, err)
}
