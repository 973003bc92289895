// Package caches gives the sizes of the processor's data caches, from which
// blocks of work take theirs.
package caches

import "github.com/klauspost/cpuid/v2"

var first, second, third = usable(cpuid.CPU.Cache.L1D, cpuid.CPU.Cache.L2, cpuid.CPU.Cache.L3)

// The bytes of each level that one core can count on.
var (
	First  = first
	Second = second
	Third  = third
)

// Intel reports whether the processor is Intel's. The third level of its servers takes a
// core's stores no faster than main memory does.
var Intel = cpuid.CPU.VendorID == cpuid.Intel

// Streaming is the bytes from which a result is better written past the caches.
var Streaming = func() int {
	if Intel {
		return min(2*second, third/2)
	}
	return third / 2
}()

// usable takes typical sizes for those that are unknown. It bounds the others,
// since a very large cache is shared by many cores and a virtual machine may
// report anything. Half of the third level is left to other cores.
func usable(l1, l2, l3 int) (first, second, third int) {
	within := func(size, least, typical, most int) int {
		if size <= 0 {
			return typical
		}
		return max(least, min(size, most))
	}
	return within(l1, 16<<10, 32<<10, 128<<10), within(l2, 256<<10, 1<<20, 2<<20), within(l3/2, 2<<20, 16<<20, 32<<20)
}
