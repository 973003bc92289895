package cuda

import (
	"errors"
	"math"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cuda/internal/plan"
	"github.com/tfx/tfx/device/cuda/internal/standin"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

func TestNoDriver(t *testing.T) {
	if _, err := Devices(); err == nil || os.Getenv("TFX_TEST_CUDA") != "" {
		t.Skip("this machine has a driver")
	} else if !errors.Is(err, ErrUnavailable) {
		t.Errorf("Devices gave %v", err)
	}
	if b, err := Open(Options{}); b != nil || !errors.Is(err, ErrUnavailable) {
		t.Errorf("Open gave %v, %v", b, err)
	}
}

func TestZeroBackend(t *testing.T) {
	for _, b := range []*Backend{new(Backend), nil} {
		_, errUpload := device.Upload(b, tensor.Scalar(1.0))
		_, errSum := b.Sum(nil, nil, f64, f64)
		_, errAvailable := b.Available()
		for _, err := range []error{errUpload, errSum, errAvailable, b.Synchronize()} {
			if !errors.Is(err, errClosed) || strings.Count(err.Error(), "cuda:0") != 1 {
				t.Errorf("got error %v", err)
			}
		}
		if b.Free(nil) == nil || b.Close() != nil {
			t.Error("Free must fail, and Close must not")
		}
	}
}

func TestOpen(t *testing.T) {
	standin.Need(t)
	devices, err := Devices()
	if want := (Device{Name: "Stand-in 1", Memory: standin.Memory.Get(), Major: 9}); err != nil || len(devices) != 2 || devices[1] != want {
		t.Errorf("got %v, %v", devices, err)
	}
	if b := open(t, Options{Device: 1}); b.String() != "cuda:1" {
		t.Errorf("the second device is %v", b)
	}
	for _, c := range []struct {
		setting       standin.Setting
		value, device int
		want          string
	}{
		{standin.Devices, 2, 2, "no GPU 2"}, {standin.Devices, 2, -1, "no GPU -1"}, {standin.Devices, 0, 0, "finds no GPU"},
		{standin.Capability, 61, 0, "compute capability 7.0"}, {standin.Version, 11080, 0, "CUDA 11.8"},
	} {
		t.Run(c.want, func(t *testing.T) {
			c.setting.Set(t, c.value)
			if _, err := Open(Options{Device: c.device}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got error %v", err)
			}
		})
	}
}

// product multiplies two matrices in a way that needs a kernel, cuBLAS and a workspace.
func product(t *testing.T, b *Backend) (err error) {
	b.planner.Route = plan.BLAS
	p, _ := contraction("ikl", "kj", "lji", map[rune]int{'i': 2, 'j': 2, 'k': 2, 'l': 2})
	k, err := b.Dot(p, f64, f32, f64)
	if err != nil {
		return err
	}
	buffer, err := b.Alloc(128)
	if err != nil {
		return err
	}
	_, errAvailable := b.Available()
	return errors.Join(errAvailable, b.Upload(buffer, make([]byte, 64)),
		k.Run(t.Context(), unsafe.Add(buffer, 64), []unsafe.Pointer{buffer, buffer}),
		b.Download(make([]byte, 128), buffer), b.Free(buffer))
}

// The stand-in has only the libraries of CUDA 12, and its NVRTC knows no such GPU.
func TestGPUAndDriverNewerThanToolkit(t *testing.T) {
	standin.Need(t)
	standin.Version.Set(t, 13000)
	standin.Capability.Set(t, 121)
	must(t, product(t, open(t, Options{})))
}

// Each call of a library fails in turn, and the failure must come back.
func TestEveryStatusIsChecked(t *testing.T) {
	standin.Need(t)
	standin.Expect(t) // what could not be destroyed leaks
	must(t, open(t, Options{}).Close())
	for call := 1; ; call++ {
		standin.Fail.Set(t, call)
		b, err := Open(Options{TF32: true})
		if err == nil {
			err = errors.Join(product(t, b), b.Close())
		}
		if standin.Fail.Get() > 0 {
			if must(t, err); call < 50 {
				t.Fatalf("there were only %d calls", call)
			}
			return
		}
		if err == nil {
			t.Errorf("the failure of call %d went unreported", call)
		}
	}
}

func TestClose(t *testing.T) {
	b := open(t, Options{})
	x := checked(t)(device.Upload(b, tensor.Scalar(1.0)))
	must(t, errors.Join(product(t, b), b.Close(), b.Close()))
	if _, err := device.Download(x); !errors.Is(err, errClosed) {
		t.Errorf("a download gave %v", err)
	}
	if err := product(t, b); !errors.Is(err, errClosed) {
		t.Errorf("a product gave %v", err)
	}
	must(t, x.Free())
}

func TestPool(t *testing.T) {
	standin.Need(t)
	standin.Memory.Set(t, 1_000_000)
	b := open(t, Options{})
	b.pool.exact = false
	allocations, waits := standin.Allocations.Counter(), standin.Waits.Counter()
	for bytes := 600_000; bytes < 600_100; bytes++ {
		p, err := b.Alloc(bytes)
		must(t, errors.Join(err, b.Free(p)))
	}
	if allocations() != 1 || waits() != 0 {
		t.Errorf("similar sizes took %d allocations and %d waits", allocations(), waits())
	}
	// This fits only without the idle block, and without rounding.
	available, err := b.Available()
	if must(t, err); available < 950_000 {
		t.Errorf("only %d bytes are available", available)
	}
	p, err := b.Alloc(available)
	must(t, err)
	for _, bytes := range []int{1, math.MaxInt} {
		if _, err := b.Alloc(bytes); !errors.Is(err, tensor.ErrNoMemory) {
			t.Errorf("%d more bytes gave %v", bytes, err)
		}
	}
	if must(t, b.Free(p)); b.Free(p) == nil {
		t.Error("a second Free gave no error")
	}
}

func TestPageCacheIsFreeOnAnIntegratedGPU(t *testing.T) {
	standin.Need(t)
	standin.Memory.Set(t, 64<<20)
	standin.Cached.Set(t, 56<<20)
	if _, err := open(t, Options{}).Alloc(32 << 20); !errors.Is(err, tensor.ErrNoMemory) {
		t.Errorf("a GPU with memory of its own gave %v", err)
	}
	standin.Integrated.Set(t, 1)
	b := open(t, Options{})
	allocate(t, b, 32<<20)
	for meminfo, want := range map[string]int{"MemFree: 1 kB\nMemAvailable:   30720 kB\nCached: 2 kB\n": 28 << 20, "": 0} {
		b.host = fstest.MapFS{"proc/meminfo": {Data: []byte(meminfo)}}
		if got, err := b.Available(); err != nil || got != want {
			t.Errorf("with %q, got %d and %v, want %d", meminfo, got, err, want)
		}
	}
}

func TestCuBLASShortOfMemory(t *testing.T) {
	standin.Need(t)
	standin.Memory.Set(t, 1_000_000)
	standin.Scratch.Set(t, 2_000_000)
	if _, err := Open(Options{}); !errors.Is(err, tensor.ErrNoMemory) {
		t.Errorf("Open gave %v", err)
	}
	standin.Scratch.Set(t, 500_000)
	b := open(t, Options{})
	fill := func() *tensor.Tensor { return checked(t)(device.Upload(b, checked(t)(tensor.Random(f64, 1, 100_000)))) }
	live := fill()
	if err := product(t, b); !errors.Is(err, tensor.ErrNoMemory) {
		t.Errorf("beside a live tensor, a product gave %v", err)
	}
	// Neither an idle block nor garbage may stand in the way.
	must(t, errors.Join(live.Free(), product(t, b)))
	fill()
	must(t, product(t, b))
}

func TestSmallUploadsDoNotWait(t *testing.T) {
	standin.Need(t)
	b := open(t, Options{})
	const size, n = 1000, 3 * stagingBytes / 1000
	buffer, data, waits := allocate(t, b, n*size), make([]byte, size), standin.Waits.Counter()
	for i := range n {
		data[size-1] = byte(i)
		must(t, b.Upload(unsafe.Add(buffer, i*size), data))
	}
	if waits() > 3 {
		t.Errorf("%d uploads waited %d times", n, waits())
	}
	all := make([]byte, n*size)
	must(t, b.Download(all, buffer))
	for i := range n {
		if all[i*size+size-1] != byte(i) {
			t.Fatalf("upload %d was lost", i)
		}
	}
}

// Goroutines that move between threads share each GPU.
func TestConcurrentUse(t *testing.T) {
	standin.NeedDevice(t)
	devices, err := Devices()
	must(t, err)
	var group sync.WaitGroup
	p, n := contraction("ik", "kj", "ij", map[rune]int{'i': 9, 'j': 4, 'k': 7})
	for i := range min(len(devices), 2) {
		b := open(t, Options{Device: i})
		b.planner.Route = plan.BLAS
		for range 4 {
			group.Go(func() {
				for range 20 {
					compare(t, b, dot(p, f64), anyZero, f64, n[2], whole(t, f64, n[0]), whole(t, f64, n[1]))
					compare(t, b, mapping(reduction(device.Max, f64, 9, 7, 1)), 0, f64, 9, whole(t, f64, 63))
					runtime.Gosched()
				}
			})
		}
	}
	group.Wait()
}

func TestTF32OnlyIfAskedFor(t *testing.T) {
	const n, x = 256, 1 + 0x1p-14
	p, _ := contraction("ik", "kj", "ij", map[rune]int{'i': n, 'j': n, 'k': n})
	identity := checked(t)(tensor.Identity(f32, n))
	filled := checked(t)(checked(t)(tensor.Scalar[float32](x).Broadcast(n, n)).Clone())
	if got := run(t, open(t, Options{}), dot(p, f32), f32, n*n, filled, identity)[0]; got != float32(x) {
		t.Errorf("got %v, want %v", got, x)
	}
	// A real cuBLAS may choose not to round.
	if got := run(t, open(t, Options{TF32: true}), dot(p, f32), f32, n*n, filled, identity)[0]; got != float32(1) && standin.Active() {
		t.Errorf("with TF32, got %v", got)
	}
}

// A chain whose bonds all differ has no two steps alike.
func TestLongPlanCompilesLittleAndNeverWaits(t *testing.T) {
	standin.Need(t)
	b := open(t, Options{})
	b.pool.exact = false
	const sites = 60
	var labels [][]int
	var operands []*tensor.Tensor
	for i := range sites {
		labels = append(labels, []int{i, i + 1})
		operands = append(operands, checked(t)(device.Upload(b, checked(t)(tensor.Random(f64, 1, 2+i, 3+i)))))
	}
	expr, err := einsum.FromLabels(labels, []int{0, sites})
	must(t, err)
	compilations, waits := standin.Compilations.Counter(), standin.Waits.Counter()
	p, err := einsum.NewPlan(t.Context(), expr, einsum.Specs(operands...), einsum.Options{Backend: b})
	must(t, err)
	must(t, checked(t)(p.Run(t.Context(), operands...)).Free())
	allocations, launches, products := standin.Allocations.Counter(), standin.Launches.Counter(), standin.Products.Counter()
	must(t, checked(t)(p.Run(t.Context(), operands...)).Free())
	if compilations() > 3 || waits() > 0 || allocations() > 0 || launches()+products() != sites-1 {
		t.Errorf("%d compilations, %d waits; and in a second run %d allocations, %d launches and %d products",
			compilations(), waits(), allocations(), launches(), products())
	}
}
