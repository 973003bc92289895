package cache

import (
	"fmt"
	"testing"
)

func TestEvictsWhatIsNotUsed(t *testing.T) {
	c, hot := New[int](100), []byte("hot")
	c.Put(hot, -1, 7)
	for i := range 1000 {
		key := fmt.Appendf(nil, "%3d", i)
		c.Put(key, i, 7)
		c.Put(key, i, 7)
		if got, ok := c.Get(hot); !ok || got != -1 {
			t.Fatalf("lost the hot entry after %d others", i)
		}
	}
	if len(c.entries) != 10 || c.order.Size() != 10 || c.weight != 100 {
		t.Errorf("%d entries, %d in order, weighing %d", len(c.entries), c.order.Size(), c.weight)
	}
	if got, _ := c.Get([]byte("999")); got != 999 {
		t.Errorf("the newest entry is %d", got)
	}
}

func TestKeepsOneHeavyEntry(t *testing.T) {
	c := New[int](10)
	c.Put([]byte("a"), 1, 50)
	c.Put([]byte("b"), 2, 50)
	if _, ok := c.Get([]byte("b")); !ok || len(c.entries) != 1 {
		t.Errorf("got %v", c.entries)
	}
}
