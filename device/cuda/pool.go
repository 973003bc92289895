package cuda

import (
	"errors"
	"maps"
	"math/bits"
	"slices"
	"sync"

	"github.com/tfx/tfx/device/cuda/internal/driver"
	"github.com/tfx/tfx/internal/base/ints"
)

// pool keeps freed blocks for reuse, since the driver's own allocator waits for the
// GPU. With one stream a block can be reused at once: whatever still reads it is
// ahead in the queue.
type pool struct {
	// exact turns off rounding, so that a checker sees an access just past the end.
	exact bool

	mu        sync.Mutex
	lent      map[driver.Address]int // the size of each
	idle      map[int][]driver.Address
	idleBytes int
	closed    bool
}

// size rounds bytes up by at most an eighth, so that tensors of similar sizes share blocks.
func (p *pool) size(bytes int) int {
	if p.exact {
		return bytes
	}
	unit := max(512, 1<<bits.Len(uint(bytes))/16)
	return ints.RoundUp(bytes, unit)
}

// take lends an idle block, if there is one.
func (p *pool) take(size int) (driver.Address, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	blocks := p.idle[size]
	if len(blocks) == 0 {
		return 0, false
	}
	address := blocks[len(blocks)-1]
	p.idle[size], p.lent[address] = blocks[:len(blocks)-1], size
	p.idleBytes -= size
	return address, true
}

// lend notes a new block.
func (p *pool) lend(address driver.Address, size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lent == nil {
		p.lent, p.idle = map[driver.Address]int{}, map[int][]driver.Address{}
	}
	p.lent[address] = size
}

func (p *pool) put(address driver.Address) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	size, lent := p.lent[address]
	switch {
	case p.closed:
		return nil
	case !lent:
		return errors.New("cannot free an address that Alloc did not give, or that is already free")
	}
	delete(p.lent, address)
	p.idle[size] = append(p.idle[size], address)
	p.idleBytes += size
	return nil
}

func (p *pool) spare() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.idleBytes
}

// drain gives up the idle blocks.
func (p *pool) drain() []driver.Address {
	p.mu.Lock()
	defer p.mu.Unlock()
	blocks := slices.Concat(slices.Collect(maps.Values(p.idle))...)
	clear(p.idle)
	p.idleBytes = 0
	return blocks
}

// close gives up every block.
func (p *pool) close() []driver.Address {
	p.mu.Lock()
	defer p.mu.Unlock()
	blocks := slices.AppendSeq(slices.Concat(slices.Collect(maps.Values(p.idle))...), maps.Keys(p.lent))
	p.lent, p.idle, p.idleBytes, p.closed = nil, nil, 0, true
	return blocks
}
