package residencytest

import (
	"math"
	"sync"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/tensor"
)

// scalarBytes is the size of the largest element.
const scalarBytes = 16

// traffic counts what has passed between the host and a device.
type traffic struct {
	scalarsUp, tensorsUp     int
	scalarsDown, tensorsDown int
	synchronizations         int
}

// meter watches a device, and can make it seem smaller.
type meter struct {
	device.Memory

	mu          sync.Mutex
	traffic     traffic
	live        map[uintptr]int
	constants   map[uintptr]bool // what was uploaded unasked
	used, limit int
	allocations int
}

func newMeter(m device.Memory) *meter {
	return &meter{Memory: m, live: map[uintptr]int{}, constants: map[uintptr]bool{}, limit: math.MaxInt}
}

func (m *meter) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

func (m *meter) Alloc(bytes int) (unsafe.Pointer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if bytes > m.limit-m.used {
		return nil, tensor.ErrNoMemory
	}
	address, err := m.Memory.Alloc(bytes)
	if err == nil {
		m.live[uintptr(address)], m.used = bytes, m.used+bytes
		m.allocations++
	}
	return address, err
}

func (m *meter) Free(address unsafe.Pointer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used -= m.live[uintptr(address)]
	delete(m.live, uintptr(address))
	delete(m.constants, uintptr(address))
	return m.Memory.Free(address)
}

func (m *meter) Available() (int, error) {
	available, err := m.Memory.Available()
	m.locked(func() { available = min(available, m.limit-m.used) })
	return available, err
}

func (m *meter) count(scalars, tensors *int, bytes int) {
	if bytes > scalarBytes {
		scalars = tensors
	}
	m.locked(func() { *scalars++ })
}

func (m *meter) Upload(dst unsafe.Pointer, src []byte) error {
	m.count(&m.traffic.scalarsUp, &m.traffic.tensorsUp, len(src))
	m.locked(func() { m.constants[uintptr(dst)] = true })
	return m.Memory.Upload(dst, src)
}

func (m *meter) Download(dst []byte, src unsafe.Pointer) error {
	m.count(&m.traffic.scalarsDown, &m.traffic.tensorsDown, len(dst))
	return m.Memory.Download(dst, src)
}

func (m *meter) Synchronize() error {
	m.locked(func() { m.traffic.synchronizations++ })
	return m.Memory.Synchronize()
}

// during returns the traffic and the number of allocations that f causes.
func (m *meter) during(f func()) (seen traffic, allocations int) {
	m.locked(func() { m.traffic, m.allocations = traffic{}, 0 })
	f()
	m.locked(func() { seen, allocations = m.traffic, m.allocations })
	return seen, allocations
}

// tensors returns the number of live allocations, but for constants, which caches may hold.
func (m *meter) tensors() (n int) {
	m.locked(func() { n = len(m.live) - len(m.constants) })
	return n
}
