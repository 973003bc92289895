package cpu

import (
	"encoding/binary"

	"github.com/tfx/tfx/device/cpu/internal/gett"
	"github.com/tfx/tfx/device/cpu/internal/semiring"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/tensor"
)

const (
	sharedBytes = 4 << 20
	// worthSharing is the size of a plan's tables from which to look for it costs
	// much less than to make them again.
	worthSharing = 4 << 10
)

// shared holds the latest plans of all back ends.
var shared = cache.New[*gett.Plan](sharedBytes)

// dot plans a valid contraction with no empty axis.
func (b *Backend) dot(p dotgeneral.Problem, dst, left, right tensor.DType) *gett.Plan {
	spec := gett.Spec{Problem: p, A: left, B: right, C: dst, Set: b.set, Threads: b.threads}
	spec.Routine = semiring.Routine(b.set, p.Semiring, dst)
	if plan := gett.NewSmall(spec, worthSharing); plan != nil {
		return plan
	}
	key := append(make([]byte, 0, 128), b.set.Name...)
	key = append(key, byte(dst), byte(left), byte(right))
	key = p.AppendKey(binary.AppendUvarint(key, uint64(b.threads)))
	plan, found := shared.Get(key)
	if !found {
		plan = gett.New(spec)
		held, _ := plan.Memory()
		shared.Put(key, plan, held)
	}
	return plan
}
