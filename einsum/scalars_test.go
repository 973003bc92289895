package einsum_test

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

// Big integers hold pointers, so each thread needs intermediates that the collector sees.
func TestRegisteredScalarsOnAllThreads(t *testing.T) {
	einsum.UseTeams(t, 64, 1)
	rng := rand.New(rand.NewPCG(27, 28))
	var teams, parallel int
	for i := range trials(600) {
		p := randomProblem(rng, 2000<<(i%3))
		boxed := p
		p.dtype, boxed.operands = tensor.Int64, nil
		for k, x := range p.operands {
			p.operands[k] = must(randomView(rng, tensor.Int64, x.Shape(), true).Clone())
			var values []count
			for n := range must(tensor.As[int64](p.operands[k])).Values() {
				values = append(values, count{big.NewInt(n)})
			}
			boxed.operands = append(boxed.operands, must(tensor.DenseFromColMajor(values, x.Shape()...)).Tensor())
		}
		opts := randomSlicing(rng, p)
		if i%2 == 0 {
			opts.Sliced, opts.MaxSize = nil, 0
		}
		plan, want := boxed.plan(t, opts), must(tensor.As[int64](p.naive())).ColMajor()
		for k, got := range must(tensor.As[count](must(plan.Run(t.Context(), boxed.operands...)))).ColMajor() {
			if got.Int64() != want[k] {
				t.Fatalf("case %d: element %d is %v, not %v\n%v", i, k, got, want[k], plan)
			}
		}
		if plan.Tree().Log2Slices() > 0 && !strings.Contains(plan.String(), " 1 at a time") {
			parallel++
		} else if i%2 == 0 && len(p.inputs) > 2 && len(want) > 0 {
			branches, even, ragged := plan.Teams(t)
			teams += min(branches+even+ragged, 1)
		}
	}
	if teams == 0 || parallel == 0 {
		t.Errorf("%d cases ran in teams, and %d slices side by side", teams, parallel)
	}
}
