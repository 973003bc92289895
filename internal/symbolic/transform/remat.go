package transform

import (
	"context"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// Remat applies f as one op, which is computed again for its VJP.
func Remat(f Func, args ...value) ([]value, error) {
	if slices.ContainsFunc(args, value.IsTraced) {
		fn, captured, err := Trace(WithScalars(f, args), args)
		if err != nil {
			return nil, err
		}
		return graph.ApplyAll(remat{fn}, slices.Concat(args, captured)...)
	}
	// The history of an eager call lives just long enough to show what f captures.
	start := Now()
	// An argument with no history is captured like any other constant.
	recorded := lists.Map(args, value.IsRecorded)
	given := lists.Pick(args, recorded)
	params := lists.Map(given, func(v value) value { return backstage.Record(nil, v) })
	outputs, err := f(opkit.OrElse(opkit.Place(params, recorded), args)...)
	if err != nil || !slices.ContainsFunc(outputs, opkit.IsTracked) {
		return outputs, err
	}
	fn, captured, err := since(start, params, outputs)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(outputs, value.IsTraced) {
		return graph.ApplyAll(remat{fn}, slices.Concat(given, captured)...)
	}
	return attach(remat{fn}, slices.Concat(given, captured), outputs)
}

// attach returns eager outputs as those of op.
func attach(op graph.Op, in, outputs []value) ([]value, error) {
	return backstage.Attach(op, in, lists.Map(outputs, func(v value) *tensor.Tensor { t, _ := v.Tensor(); return t })...)
}

type remat struct{ *Function }

func (remat) Name() string { return "remat" }

func (r remat) Attrs() []graph.Attr { return []graph.Attr{{Name: "body", Value: r.Function}} }

func (r remat) Expand(_ context.Context, in []value) ([]value, error) { return r.Call(in...) }

func (r remat) JVP(in, _, tangents []value) ([]value, error) { return r.push(Forward, in, tangents) }

// Probe implements Prober.
func (r remat) Probe(in, _, tangents []value) ([]value, error) { return r.push(Probing, in, tangents) }

func (r remat) push(mode Mode, in, tangents []value) ([]value, error) {
	sources, outputs, err := Track(r.Call, in, opkit.Present(tangents))
	if err != nil {
		return nil, err
	}
	return Push(mode, sources, tangents, outputs)
}

func (r remat) VJP(in, _, cotangents []value, wanted []bool) ([]value, error) {
	// Without a barrier, the passes would reuse the first computation after all.
	anchor := cotangents[slices.Index(opkit.Present(cotangents), true)]
	sources, outputs, err := Track(r.Call, lists.Map(in, func(v value) value { return barrier(v, anchor) }), wanted)
	if err != nil {
		return nil, err
	}
	return Pull(sources, outputs, cotangents)
}

func (r remat) Batch(in []value, batched []bool) ([]value, error) {
	return Remat(func(in ...value) ([]value, error) {
		outputs, _, err := Batch(r.Call, in, batched)
		return outputs, err
	}, in...)
}
