package network_test

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

func withShapes(t *testing.T, text string, shapes ...[]int) (c network.Contraction) {
	var err error
	if c.Expr, err = einsum.Parse(text); err != nil {
		t.Fatal(err)
	}
	for _, shape := range shapes {
		c.Specs = append(c.Specs, tensor.Spec{DType: tensor.Float64, Shape: shape})
	}
	return c
}

func TestContractionKeepsDataOpenLabelsAndScale(t *testing.T) {
	i, j := network.NewIndex(2), network.NewIndex(3)
	var n network.Network
	n.Add(network.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, i, j))
	n.Add(network.FromRowMajor([]float64{1, 10}, i))
	for range 5 {
		n.Add(network.New(graph.Scalar(0x1p-1000)))
	}
	c, err := n.Contraction()
	if err != nil {
		t.Fatal(err)
	}
	plan, err := c.Plan(t.Context(), einsum.Options{})
	if err != nil {
		t.Fatal(err)
	}
	mantissa, exponent, err := plan.RunScaled(t.Context(), c.Tensors...)
	if err != nil {
		t.Fatal(err)
	}
	for k, want := range []float64{41, 52, 63} {
		if x, err := mantissa.At(k); err != nil || math.Ldexp(x.(float64), exponent+5000) != want {
			t.Errorf("element %d is %v times 2^%d, %v; want %v times 2^-5000", k, x, exponent, err, want)
		}
	}
	if kept, err := n.Contraction(i); err != nil || len(kept.Expr.Output()) != 2 {
		t.Errorf("keeping an index gave %v, %v", kept.Expr, err)
	}
	n.Add(network.New(graph.Input(tensor.Float64, 3), j))
	if _, err := n.Contraction(); err == nil {
		t.Error("a tensor with no data was taken")
	}
}

func TestOptimizeFindsThePlansTree(t *testing.T) {
	c := withShapes(t, "ij,jk,kl->il", []int{100, 2}, []int{2, 100}, []int{100, 4})
	for _, optimizer := range []pathopt.Optimizer{nil, pathopt.Optimal{}, pathopt.Search{}} {
		if tree, err := c.Optimize(t.Context(), optimizer); err != nil || math.Round(math.Exp2(tree.Log2Flops())) != 2*100*4+100*2*4 {
			t.Errorf("%T gave %v, %v", optimizer, tree.Path(), err)
		}
	}
	c.Specs[2].Shape[1] = network.AnyDim
	_, planning := c.Plan(t.Context(), einsum.Options{})
	if _, err := c.Optimize(t.Context(), nil); c.Sized() || !errors.Is(err, tensor.ErrShape) || !errors.Is(planning, tensor.ErrShape) {
		t.Errorf("with no sizes, got %v and %v", planning, err)
	}
}

func TestLookupInvertsSpell(t *testing.T) {
	letters := withShapes(t, "...ж,ж", []int{2, 3, 4}, []int{4})
	numbers := withShapes(t, "ij", []int{2, 3})
	numbers.Expr, _ = einsum.FromLabels([][]int{{1, 0}}, nil)
	named := numbers
	named.Labels = []network.Label{{Text: "bond"}, {Text: "7", Number: true}}
	for _, c := range []struct {
		network.Contraction
		label int
		want  network.Label
	}{
		{letters, 'ж', network.Label{Text: "ж"}}, {letters, einsum.Ellipsis - 2, network.Label{Text: "...-2"}},
		{numbers, 1, network.Label{Text: "1", Number: true}}, {named, 0, named.Labels[0]}, {named, 1, named.Labels[1]},
	} {
		if back, err := c.Lookup(c.want.Text); err != nil || c.Spell(c.label) != c.want || !slices.Equal(back, []int{c.label}) {
			t.Errorf("%d is spelt %v, and %v names %v, %v", c.label, c.Spell(c.label), c.want, back, err)
		}
		if _, err := c.Lookup("...-3"); err == nil {
			t.Errorf("%v has a third axis under an ellipsis", c.Expr)
		}
	}
}

func TestAnExprGivesItsLabels(t *testing.T) {
	c := withShapes(t, "...jj,i...j", []int{5, 1, 3, 3}, []int{2, 4, 3})
	c.Expr.Inputs()[0][0], c.Expr.Output()[0] = 0, 0 // they are copies
	const dots, last, before = einsum.Ellipsis, einsum.Ellipsis - 1, einsum.Ellipsis - 2
	inputs, output, err := c.Expr.Expand(c.Specs)
	net, labels, netErr := c.Expr.Network(c.Specs)
	if err != nil || netErr != nil {
		t.Fatal(err, netErr)
	}
	got := []any{c.Expr.Inputs(), c.Expr.Output(), inputs, output, labels, fmt.Sprint(net.Inputs, net.Output, net.Sizes)}
	want := []any{[][]int{{dots, 'j', 'j'}, {'i', dots, 'j'}}, []int{dots, 'i'}, [][]int{{before, last, 'j', 'j'}, {'i', last, 'j'}},
		[]int{before, last, 'i'}, []int{before, last, 'j', 'i'}, "[[0 2] [1 2 3]] [0 1 3] [5 4 3 2]"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, specs := range [][]tensor.Spec{c.Specs[:1], {c.Specs[0], {DType: tensor.Float64}}} {
		if _, _, err := c.Expr.Expand(specs); !errors.Is(err, einsum.ErrOperand) {
			t.Errorf("%v gave %v", specs, err)
		}
	}
}
