package cuda

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"runtime"
	"strings"
	"unsafe"

	"github.com/tfx/tfx/device/cuda/internal/driver"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// maxReserve bounds the memory that Alloc leaves for the kernels that the driver and
// cuBLAS load on first use. Uncollected tensors would otherwise take it all.
const maxReserve = 256 << 20

// The driver may read an upload's source until the next wait. Small ones are copied
// aside, so that a constant between two kernels does not hold up the host.
const smallUpload, stagingBytes = 1 << 14, 1 << 20

func addressOf(p unsafe.Pointer) driver.Address { return driver.Address(uintptr(p)) }

func pointerTo(address driver.Address) unsafe.Pointer {
	word := uintptr(address)
	return *(*unsafe.Pointer)(unsafe.Pointer(&word))
}

// Alloc implements [device.Memory]. It reuses freed memory if it can.
func (b *Backend) Alloc(bytes int) (unsafe.Pointer, error) {
	if bytes <= 0 {
		return nil, fmt.Errorf("%v: cannot allocate %d bytes", b, bytes)
	}
	b = b.orClosed()
	bytes = min(bytes, math.MaxInt/4) // which no GPU has either, and which can be rounded
	size := b.pool.size(bytes)
	if address, found := b.pool.take(size); found {
		return pointerTo(address), nil
	}
	var address driver.Address
	err := b.do(func() (err error) {
		address, err = b.allocate(size)
		if errors.Is(err, tensor.ErrNoMemory) {
			if err := b.trim(); err != nil {
				return err
			}
			address, err = b.allocate(size)
		}
		if errors.Is(err, tensor.ErrNoMemory) {
			size = bytes // it may be only the rounding that does not fit
			address, err = b.allocate(size)
		}
		if err == nil {
			b.pool.lend(address, size)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return pointerTo(address), nil
}

func (b *Backend) allocate(bytes int) (driver.Address, error) {
	free, err := b.unused()
	if err != nil {
		return 0, err
	}
	if bytes > free-b.reserve {
		return 0, tensor.ErrNoMemory
	}
	return b.driver.Alloc(bytes)
}

// unused returns the bytes that the driver could give. On a GPU that shares the host's memory,
// its own figure leaves out the page cache, which Linux gives up on demand.
func (b *Backend) unused() (int, error) {
	free, err := b.driver.Available()
	if b.host != nil {
		meminfo, _ := fs.ReadFile(b.host, "proc/meminfo") // without it, the driver's figure stands
		_, line, _ := strings.Cut(string(meminfo), "MemAvailable:")
		var kib int
		if _, err := fmt.Sscan(line, &kib); err == nil {
			free = max(free, kib<<10)
		}
	}
	return free, err
}

// withRoom is like do. If the driver or cuBLAS is short of memory for its own use, it gives
// back what no live tensor holds, and calls f again.
func (b *Backend) withRoom(f func() error) error {
	if err := b.do(f); !errors.Is(err, tensor.ErrNoMemory) {
		return err
	}
	strided.Collect()
	return b.do(func() error {
		if err := b.trim(); err != nil {
			return err
		}
		return f()
	})
}

// Free implements [device.Memory]. The back end keeps the memory for reuse, until the
// GPU runs short or it is closed. After Close, Free does nothing.
func (b *Backend) Free(address unsafe.Pointer) error {
	return b.named(b.orClosed().pool.put(addressOf(address)))
}

// trim gives the idle blocks back to the driver.
func (b *Backend) trim() error {
	// A block that went idle after the wait could still be in use.
	blocks := b.pool.drain()
	return errors.Join(b.wait(), b.free(blocks))
}

func (b *Backend) free(blocks []driver.Address) (err error) {
	for _, address := range blocks {
		if failure := b.driver.Free(address); err == nil {
			err = failure
		}
	}
	return err
}

// Available implements [device.Memory].
func (b *Backend) Available() (bytes int, err error) {
	b = b.orClosed()
	err = b.do(func() (err error) {
		bytes, err = b.unused()
		return err
	})
	return max(bytes+b.pool.spare()-b.reserve, 0), err
}

// Upload implements [device.Memory]. It waits for the queued work, unless src is small.
func (b *Backend) Upload(dst unsafe.Pointer, src []byte) error {
	defer runtime.KeepAlive(src)
	return b.do(func() error {
		if len(b.staged)+len(src) > cap(b.staged) || len(src) > smallUpload {
			return errors.Join(b.driver.Upload(addressOf(dst), src), b.wait())
		}
		b.staged = append(b.staged, src...)
		return b.driver.Upload(addressOf(dst), b.staged[len(b.staged)-len(src):])
	})
}

// Download implements [device.Memory].
func (b *Backend) Download(dst []byte, src unsafe.Pointer) error {
	defer runtime.KeepAlive(dst)
	return b.do(func() error { return errors.Join(b.driver.Download(dst, addressOf(src)), b.wait()) })
}

// Synchronize implements [device.Memory].
func (b *Backend) Synchronize() error { return b.do(b.wait) }

func (b *Backend) wait() error {
	b.staged = b.staged[:0]
	return b.driver.Synchronize()
}
