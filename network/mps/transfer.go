package mps

import (
	"context"
	"math"
	"slices"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/pathopt"
)

// transfer returns the scalar that is left when env has gone through the cores of n sites, less
// a power of two that joins the scale.
//
// One scale serves while the elements of a partial product are in range of one another. In a sum
// of product states they need not be: the term that wins may first fall far behind.
func (s *scale) transfer(env *network.Tensor, n int, column func(j int) []*network.Tensor) value {
	before, all := *s, []*network.Tensor{env}
	for j := range n {
		all = append(all, column(j)...)
	}
	values := lists.Map(all, func(t *network.Tensor) value { return t.Stored() })
	onHost := !slices.Contains(lists.Map(values, isOnHost), false)
	// Traced values cannot be watched, and only dense tensors of fixed shapes have a plan.
	inRange := !slices.ContainsFunc(values, value.IsTraced) || slices.Contains(lists.Map(values, opkit.IsConcrete), false) || env.IsSymmetric() ||
		!slices.ContainsFunc(values, func(v value) bool { return opkit.IsInexact(v.DType()) })
	for j, width := 0, (len(all)-1)/n; j < n && inRange; j++ {
		env = s.contract(append([]*network.Tensor{env}, all[1+j*width:][:width]...)...)
		inRange = !onHost || !nearsUnderflow(env.Stored())
	}
	if inRange {
		return env.Dense().Value().Reshape()
	}
	*s = before
	return s.unbounded(all)
}

// nearsUnderflow reports whether an eager value has an element, other than zero, that is under
// the square root of the least normal number.
func nearsUnderflow(v value) bool {
	if !opkit.IsInexact(v.DType()) {
		return false
	}
	normal, _ := limits(v.DType())
	sizes := v.StopGradient().Abs()
	least, err := graph.Item[float64](sizes.Greater(graph.Scalar(0)).Select(sizes, graph.Scalar(1)).Reshape(-1).Min())
	return err == nil && least < math.Ldexp(1, -normal/2)
}

// unbounded contracts the tensors in order, as a scaled einsum.
func (s *scale) unbounded(tensors []*network.Tensor) value {
	var whole network.Network
	for _, t := range tensors {
		whole.Add(t.Dense())
	}
	path := pathopt.Path{{0, 1}}
	for last := len(tensors) - 2; last > 0; last-- {
		path = append(path, []int{0, last})
	}
	expr, operands, _, err := whole.Einsum()
	if err != nil {
		return graph.Fail("overlap", err)
	}
	specs, err := einsum.SpecsOf(operands...)
	if err != nil {
		return graph.Fail("overlap", err)
	}
	plan, err := einsum.NewPlan(context.Background(), expr, specs, einsum.Options{Path: path})
	if err != nil {
		return graph.Fail("overlap", err)
	}
	mantissa, exponent := plan.ApplyScaled(operands...)
	s.exponent = opkit.Plus(s.exponent, exponent)
	return mantissa.Reshape()
}
