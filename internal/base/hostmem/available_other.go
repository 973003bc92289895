//go:build !linux

package hostmem

import "github.com/pbnjay/memory"

// available returns the size of physical memory. These systems compress or
// swap on demand, so their figure for free memory would refuse work that fits.
func available() reading {
	if total := memory.TotalMemory(); total > 0 {
		return reading{physical: float64(total), address: maxHeap}
	}
	return reading{physical: maxHeap, address: maxHeap}
}
