package scratch

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tfx/tfx/internal/base/hostmem"
)

func get(t *testing.T, n int) Buffer {
	b, err := Get(n)
	if err != nil || uintptr(b.Data)%Align != 0 {
		t.Fatalf("got %+v, %v", b, err)
	}
	return b
}

func idleBytes() (n int) {
	mu.Lock()
	defer mu.Unlock()
	for _, b := range idle {
		n += b.size
	}
	return n
}

func TestBuffersAreReusedThenDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := get(t, 1<<20)
		Put(first)
		if tiny := get(t, 10); tiny.Data == first.Data {
			t.Error("a tiny request took a large buffer")
		}
		again := get(t, 1<<20-100)
		if again.Data != first.Data || get(t, 1<<20).Data == first.Data {
			t.Error("the buffer was not lent exactly once more")
		}
		Put(again)
		for range 10 {
			Result(1 << 20)
		}
		if got := idleBytes(); got != 1<<20+headroom {
			t.Errorf("%d bytes are idle during a loop", got)
		}
		time.Sleep(3 * period)
		if got := idleBytes(); got != 0 {
			t.Errorf("%d bytes are still held", got)
		}
	})
}

func TestGetRefusesTooMuch(t *testing.T) {
	if _, err := Get(1 << 60); !errors.Is(err, hostmem.ErrNoMemory) {
		t.Errorf("got %v", err)
	}
}
