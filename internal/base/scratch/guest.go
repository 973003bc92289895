package scratch

import (
	"sync/atomic"

	"github.com/tfx/tfx/internal/base/hostmem"
)

var guest atomic.Bool

// BeGuest is for a library within a program in another language. From then on, no collection is
// forced to save time. The heap's own are rare there, so the pages of a buffer that is
// dropped go back to the system at once.
func BeGuest() { guest.Store(true) }

// drop lets go of an idle buffer if it is stale, and reports whether it was.
func drop(b Buffer) bool {
	if b.stale && guest.Load() {
		hostmem.Discard(b.Data, b.size)
	}
	return b.stale
}
