package arena

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestLiveSpansNeverOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := New()
		var live []Span
		for _, size := range rapid.SliceOfN(rapid.IntRange(-20, 20), 0, 200).Draw(t, "sizes") {
			if size <= 0 {
				if len(live) > 0 {
					i := -size % len(live)
					p.Free(live[i])
					live = slices.Delete(live, i, i+1)
				}
				continue
			}
			s := p.Alloc(size)
			overlaps := slices.ContainsFunc(live, func(o Span) bool { return s.Offset < o.end() && o.Offset < s.end() })
			if overlaps || s.Size != size || s.Offset < 0 || s.end() > p.Size() {
				t.Fatalf("got %v among %v in an arena of %d", s, live, p.Size())
			}
			live = append(live, s)
		}
		for _, s := range live {
			p.Free(s)
		}
		// With everything free, the holes must have joined into one.
		if size := p.Size() + 1; p.Alloc(size) != (Span{0, size}) || p.Size() != size {
			t.Fatalf("an empty arena grew to %d for %d", p.Size(), size)
		}
	})
}
