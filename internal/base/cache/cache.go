// Package cache is a map of bounded size whose hits are very cheap.
package cache

import (
	"sync"
	"sync/atomic"

	"github.com/emirpasic/gods/queues/linkedlistqueue"
)

// Cache evicts by the second-chance rule, which is close to least-recently-used
// but lets a hit get by with a read lock. It is safe for concurrent use.
type Cache[V any] struct {
	mu      sync.RWMutex
	entries map[string]*entry[V]
	order   *linkedlistqueue.Queue // of keys, oldest first
	weight  int
	limit   int

	hits, misses atomic.Int64
	evictions    int64
}

// Stats counts the look-ups of a cache, and what it holds.
type Stats struct {
	Hits, Misses, Evictions int64
	Entries, Bytes          int

	_ struct{} // so that literals name their fields, and more can be added
}

// Stats returns the counts so far, taking weights as bytes.
func (c *Cache[V]) Stats() Stats {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return Stats{Hits: c.hits.Load(), Misses: c.misses.Load(), Evictions: c.evictions, Entries: len(c.entries), Bytes: c.weight}
}

type entry[V any] struct {
	value  V
	weight int
	used   atomic.Bool // since eviction last passed it
}

// New returns a cache whose entries' weights add up to no more than limit. The
// newest entry is kept even if it alone is heavier.
func New[V any](limit int) *Cache[V] {
	return &Cache[V]{entries: map[string]*entry[V]{}, order: linkedlistqueue.New(), limit: limit}
}

// Get returns the value for key, which it does not keep.
func (c *Cache[V]) Get(key []byte) (value V, found bool) {
	c.mu.RLock()
	e := c.entries[string(key)]
	c.mu.RUnlock()
	if e == nil {
		c.misses.Add(1)
		return value, false
	}
	c.hits.Add(1)
	if !e.used.Load() {
		e.used.Store(true)
	}
	return e.value, true
}

// Put sets the value for key. The length of key is added to its weight.
func (c *Cache[V]) Put(key []byte, value V, weight int) {
	name, e := string(key), &entry[V]{value: value, weight: weight + len(key)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[name]; old != nil {
		c.weight -= old.weight
	} else {
		c.order.Enqueue(name)
	}
	c.entries[name] = e
	c.weight += e.weight
	for c.weight > c.limit && len(c.entries) > 1 {
		front, _ := c.order.Dequeue()
		oldest := front.(string)
		if victim := c.entries[oldest]; victim == e || victim.used.Swap(false) {
			c.order.Enqueue(oldest)
		} else {
			c.weight -= victim.weight
			c.evictions++
			delete(c.entries, oldest)
		}
	}
}
