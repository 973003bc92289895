package gett

import (
	"sync"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
)

// A strategy is chosen for tensors that start on a cache line, as large ones from Go's allocator
// do. A view or another language's array may not. Each vector of A then straddles two lines, and if
// it is read in place many times, the contraction takes up to 1.7 times as long.

// askew has the plan for such an A, which packs it. The boxes and the order of their loops
// are the same, and so are the bits of the result.
type askew struct {
	plan        func() *Plan
	vectorBytes uintptr
	workspace   int // about what that plan adds
}

// askew returns nil unless packing a misplaced A would pay.
func (s *strategy) askew() *askew {
	const minReuse, minWork = 4, 1 << 22
	if s.form != kernel.AlongRows || s.packed[tA] || !s.family.WholeLines || !s.aligned(tA) {
		return nil
	}
	m := s.measure()
	if _, across := tiles(s.family, s.form, &m.trips); across < minReuse || s.elements[tA]*m.trips[cols] < minWork {
		return nil
	}
	other := *s
	other.packed[tA] = true
	workspace := s.threads * other.layout(tA, s.extent).bytes
	if workspace > maxPaddedWorkspace-maxWorkspace {
		return nil
	}
	return &askew{sync.OnceValue(other.plan), uintptr(s.family.Lanes * s.elemBytes()), workspace}
}

// forAddress returns the plan to run if A is at a.
func (p *Plan) forAddress(a unsafe.Pointer) *Plan {
	if p.askew != nil && uintptr(a)%p.askew.vectorBytes != 0 {
		if other := p.askew.plan(); other.depthParts == p.depthParts {
			return other
		}
	}
	return p
}
