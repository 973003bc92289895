package ranges

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func members(t *testing.T, s Set) (list []int) {
	t.Helper()
	if !s.ValidBelow(40) {
		t.Fatalf("%v is malformed", s)
	}
	n := s.Len()
	for s = slices.Clone(s); len(s) > 0; s.DropFirst() {
		list = append(list, s.First())
	}
	if len(list) != n {
		t.Fatalf("Len is %d for %v", n, list)
	}
	return list
}

func TestAgainstLists(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var want, within, quotients, joined []int
		var sets []Set
		from, to, n := rng.IntN(40), rng.IntN(41), 1+rng.IntN(9)
		for range rng.IntN(40) {
			x := rng.IntN(40)
			want, sets = append(want, x), append(sets, Set{{x, x + 1}})
		}
		want = slices.Compact(slices.Sorted(slices.Values(want)))
		for _, x := range want {
			if quotients = append(quotients, x/n); from <= x && x < to {
				within = append(within, x)
			}
		}
		s := Union(sets...)
		for i := range n {
			part := members(t, s.Portion(i, n))
			if joined = append(joined, part...); len(part) != (len(want)+n-1-i)/n {
				t.Fatalf("part %d of %d of %v is %v", i, n, s, part)
			}
		}
		if !slices.Equal(members(t, s), want) || !slices.Equal(joined, want) ||
			!slices.Equal(members(t, s.Within(from, to)), within) || !slices.Equal(members(t, s.Divided(n)), slices.Compact(quotients)) {
			t.Fatalf("%v for %v, with %d, %d and %d", s, want, from, to, n)
		}
	}
}

func TestMalformed(t *testing.T) {
	for _, s := range []Set{{{-1, 1}}, {{2, 2}}, {{0, 3}, {2, 4}}, {{0, 6}}} {
		if s.ValidBelow(5) {
			t.Errorf("%v passes", s)
		}
	}
}
