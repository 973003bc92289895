package einsum_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

func saved(t testing.TB, plan *einsum.Plan) string {
	var text strings.Builder
	if err := einsum.WritePlan(&text, plan); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestSavedPlanSuitsOtherLabels(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for i := range 300 {
		p := randomProblem(rng, 2000)
		plan := p.plan(t, randomSlicing(rng, p))
		opts := einsum.Options{Saved: must(einsum.ReadPlan(strings.NewReader(saved(t, plan))))}
		loaded, err := einsum.NewPlan(t.Context(), must(einsum.Parse(p.text())), einsum.Specs(p.operands...), opts)
		if err != nil || saved(t, loaded) != saved(t, plan) || loaded.Tree().Log2Flops() != plan.Tree().Log2Flops() ||
			!equal(must(loaded.Run(t.Context(), p.operands...)), p.naive()) {
			t.Fatalf("case %d: saved\n%v\nand loaded, with error %v,\n%v", i, plan, err, loaded)
		}
	}
}

func TestSavedPlanKeepsItsMemoryLimit(t *testing.T) {
	p := randomGrid(tensor.Float64, 6, 0, 4)
	limit := p.plan(t, einsum.Options{}).PeakMemory() / 4
	text := saved(t, p.plan(t, einsum.Options{MaxMemory: limit}))
	if got := p.plan(t, einsum.Options{Saved: must(einsum.ReadPlan(strings.NewReader(text))), Backend: withThreads(16)}).PeakMemory(); got > limit {
		t.Errorf("a plan for %v bytes takes %v", limit, got)
	}
}

func TestUnusablePlansAreRefused(t *testing.T) {
	shapes := [][]int{{2, 3}, {3, 4}, {4, 5}}
	good := saved(t, newPlan(t, "ij,jk,kl->il", einsum.Options{}, shapes...))
	edited := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	for _, c := range []struct {
		text, expr string
		shapes     [][]int
		want       string
	}{
		{good, "ij,jk->ik", shapes[:2], "with 3 operands, not 2"},
		{good, "ij,jk,kl->i", shapes, "without 'l', a summed label of size 5"},
		{good, "ij,jk,kl->il", [][]int{{2, 7}, {7, 4}, {4, 5}}, "with a summed label of size 3 on operands [0 1]"},
		{good, "ij,kl,jk->il", [][]int{{2, 3}, {4, 5}, {3, 4}}, "another network"},
		{edited(`"version":1`, `"version":2,"new":0`), "", nil, "version 2"},
		{edited(`"operands"`, `"slices":[1],"operands"`), "", nil, `"slices" is unknown`},
		{edited(`"path":[[`, `"path":[[9,`), "ij,jk,kl->il", shapes, "9"},
		{edited(`"path":[[`, `"path":[[null,`), "", nil, "null"},
		{good[:len(good)/2], "", nil, "cut short"},
		{`{"path": [[0,1]]}`, "", nil, `lacks "format"`},
		{"", "", nil, "empty"},
	} {
		plan, err := einsum.ReadPlan(strings.NewReader(c.text))
		if err == nil {
			var specs []tensor.Spec
			for _, shape := range c.shapes {
				specs = append(specs, tensor.Spec{DType: tensor.Float32, Shape: shape})
			}
			_, err = einsum.NewPlan(t.Context(), must(einsum.Parse(c.expr)), specs, einsum.Options{Saved: plan})
		}
		if !errors.Is(err, einsum.ErrSavedPlan) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
