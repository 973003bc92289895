package scratch

import (
	"bytes"
	"runtime"
	"testing"
	"unsafe"
)

func TestAGuestForcesNoCollection(t *testing.T) {
	BeGuest()
	defer guest.Store(false)
	defer runtime.GC() // Other tests want a small heap.
	const forced = "/gc/cycles/forced:gc-cycles"
	before := heap(forced)
	Result(collectFrom)
	if n := heap(forced) - before; n != 0 {
		t.Errorf("%d collections were forced", n)
	}
}

func TestAGuestDiscardsOnlyTheStaleBuffer(t *testing.T) {
	BeGuest()
	defer guest.Store(false)
	const margin, size = 100, 1 << 20
	memory := bytes.Repeat([]byte{1}, margin+size+margin)
	b := Buffer{Data: unsafe.Pointer(&memory[margin]), size: size}
	if drop(b) || bytes.Contains(memory, []byte{0}) {
		t.Fatal("a fresh buffer was dropped")
	}
	b.stale = true
	if !drop(b) || runtime.GOOS == "linux" && memory[size/2] != 0 {
		t.Error("a stale buffer was kept")
	}
	if bytes.Contains(memory[:margin], []byte{0}) || bytes.Contains(memory[margin+size:], []byte{0}) {
		t.Error("its neighbors were cleared")
	}
}
