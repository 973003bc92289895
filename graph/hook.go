package graph

import "github.com/tfx/tfx/internal/hook"

func init() {
	g := &hook.Graph
	g.Attach, g.Record = attach, record
	g.Blame, g.Reapply = (*Node).blame, (*Node).reapply
	g.DotLabeled, g.MetaText, g.Parameter = (*Value).dotLabeled, Meta.text, parameter
	g.Evaluate, g.Expand = evaluateOp, expand
}
