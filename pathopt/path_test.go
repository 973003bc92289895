package pathopt_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/pathopt"
)

func TestFromSSAAgainstAList(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for n := 1; n < 40; n++ {
		var path, steps [][]int
		for list := ints.Range(n); len(list) > 1; {
			positions := rng.Perm(len(list))[:1+rng.IntN(min(len(list), 3))]
			var ids []int
			for _, at := range positions {
				ids = append(ids, list[at])
			}
			list = append(slices.DeleteFunc(list, func(id int) bool { return slices.Contains(ids, id) }), n+len(steps))
			path, steps = append(path, positions), append(steps, ids)
		}
		if got, err := pathopt.FromSSA(steps); err != nil || fmt.Sprint(got) != fmt.Sprint(path) {
			t.Errorf("%v gave %v, %v; want %v", steps, got, err, path)
		}
	}
	for _, steps := range [][][]int{{{0, 0}}, {{0, 1}, {1, 2}}, {{0, 3}, {1, 2}}, {{-1, 0}}} {
		if got, err := pathopt.FromSSA(steps); err == nil {
			t.Errorf("%v gave %v", steps, got)
		}
	}
}
