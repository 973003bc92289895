package graph

import "github.com/tfx/tfx/internal/base/hook"

func init() {
	g := &hook.Graph
	g.Attach, g.Record, g.Keep, g.Results = attach, record, (*Value).keep, ownResultsOf
	g.Blame, g.Reapply, g.Recall = (*Node).blame, (*Node).reapply, (*Node).recall
	g.DotLabeled, g.MetaText, g.Parameter = (*Value).dotLabeled, Meta.text, parameter
	g.Evaluate, g.Expand, g.Dot, g.Context = evaluateOp, expand, newDot, contextFor
	g.Argument, g.Placeholder, g.Now, g.Superseded = argument, placeholder, now, superseded
	g.Edges, g.SharedMeta, g.Seed = (*Node).edges, (*Value).sharedMeta, seed
	g.Data, g.IsWeak, g.JitOf, g.Recorders = dataOf, isWeak, jitOf, recordersOf
}
