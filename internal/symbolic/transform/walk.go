// Package transform rewrites graphs: it differentiates them, batches them, and
// closes parts of them into functions. It knows ops only by their rules.
package transform

import (
	"cmp"
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
)

type value = *graph.Value

// Func is a function of values.
type Func = func(args ...value) ([]value, error)

// Flow is a way in which one value can depend on another.
type Flow int

// Each flow is a part of the one before.
const (
	Shapes      Flow = iota // through elements or only sizes
	Elements                // through elements
	Derivatives             // through elements, differentiably
)

// Dependent is an op whose outputs may not all depend on all its inputs.
type Dependent interface {
	// Depends marks the outputs that the marked inputs flow to.
	Depends(in []bool, flow Flow) []bool
}

// step is a node that is being transformed.
type step struct {
	*graph.Node
	in, out []value
	rules   Rules  // if it is being differentiated
	active  []bool // the inputs through which it depends on the sources
}

func newStep(n *graph.Node) *step { return &step{Node: n, in: n.Inputs(), out: n.Outputs()} }

// carries reports whether anything can flow from input i to the outputs.
func (s *step) carries(i int, flow Flow) bool {
	switch {
	case flow == Shapes:
		return true
	case i >= lower.DataInputs(s.Op(), len(s.in)):
		return false
	}
	return flow == Elements || opkit.IsInexact(s.in[i].DType()) && !s.rules.Zero
}

// stepBytes is about what a walk keeps for each node.
const stepBytes = 256

// A walker follows a graph, and asks for the memory of each step.
type walker struct {
	ask    func(bytes float64) error
	strict bool // whether it refuses to differentiate what has leaked from a recording
}

var (
	// careful is for the history of an eager derivative, which may be most of the memory.
	careful = walker{hostmem.Check, true}
	// certain never fails.
	certain = walker{func(float64) error { return nil }, false}
)

func history(outputs []value, after uint64, flow Flow) []*step {
	steps, _ := certain.history(outputs, after, flow)
	return steps
}

func between(sources, outputs []value, flow Flow) (steps []*step, reached map[value]bool) {
	steps, reached, _ = certain.between(sources, outputs, flow)
	return steps, reached
}

// history returns, oldest first, the nodes newer than the given ID that flow to outputs.
func (w walker) history(outputs []value, after uint64, flow Flow) ([]*step, error) {
	var steps []*step
	seen := map[*graph.Node]bool{}
	reach := func(v value) {
		if n := v.Node(); n != nil && n.ID() > after && !seen[n] {
			if seen[n] = true; n.Op() != nil {
				steps = append(steps, newStep(n))
			}
		}
	}
	for _, v := range outputs {
		reach(v)
	}
	for i := 0; i < len(steps); i++ {
		if err := w.ask(stepBytes); err != nil {
			return nil, err
		}
		if flow == Derivatives {
			steps[i].rules = RulesOf(steps[i].Op())
			if w.strict && steps[i].isSealed() {
				return nil, backstage.Blame(steps[i].Node, opkit.Metas(steps[i].in), errLeaked)
			}
		}
		for k, v := range steps[i].in {
			if steps[i].carries(k, flow) {
				reach(v)
			}
		}
	}
	slices.SortFunc(steps, func(a, b *step) int { return cmp.Compare(a.ID(), b.ID()) })
	return steps, nil
}

// between returns the nodes through which sources flow to outputs, and the values
// on the way. Nil sources and outputs are ignored.
func (w walker) between(sources, outputs []value, flow Flow) (steps []*step, reached map[value]bool, err error) {
	reached = make(map[value]bool, len(sources))
	oldest := uint64(math.MaxUint64)
	for _, v := range sources {
		if v != nil {
			reached[v], oldest = true, min(oldest, v.Node().ID())
		}
	}
	all, err := w.history(outputs, oldest, flow)
	if err != nil {
		return nil, nil, err
	}
	for _, s := range all {
		if err := w.ask(stepBytes); err != nil {
			return nil, nil, err
		}
		s.active = make([]bool, len(s.in))
		for i, v := range s.in {
			s.active[i] = reached[v] && s.carries(i, flow)
		}
		if !slices.Contains(s.active, true) {
			continue
		}
		steps = append(steps, s)
		for i, marked := range s.reaches(s.active, flow) {
			if marked {
				reached[s.out[i]] = true
			}
		}
	}
	return steps, reached, nil
}

// reaches marks the outputs that the marked inputs flow to.
func (s *step) reaches(in []bool, flow Flow) []bool {
	out := slices.Repeat([]bool{true}, len(s.out))
	if op, ok := s.Op().(Dependent); ok && flow != Shapes {
		out = op.Depends(in, flow)
	}
	for i, v := range s.out {
		out[i] = out[i] && (flow != Derivatives || opkit.IsInexact(v.DType()))
	}
	return out
}

// Depends marks the outputs that any of sources flows to.
func Depends(sources, outputs []value, flow Flow) []bool {
	_, reached := between(sources, outputs, flow)
	return lists.Map(outputs, func(v value) bool { return reached[v] })
}

// sweep finds an image of each output, given those of sources. visit gets the images
// of a step's inputs, nil where there is none, and returns those of its outputs. An
// image is forgotten after its last use, since it may hold a tensor.
func sweep(steps []*step, sources, images, outputs []value, visit func(s *step, in []value) ([]value, error)) ([]value, error) {
	lastUse := map[value]*step{}
	for _, s := range steps {
		if err := careful.ask(stepBytes); err != nil {
			return nil, err
		}
		for _, v := range s.in {
			lastUse[v] = s
		}
	}
	for _, v := range outputs {
		delete(lastUse, v)
	}
	known := sums{}
	known.add(sources, images)
	for _, s := range steps {
		out, err := visit(s, known.of(s.in))
		if err != nil {
			return nil, err
		}
		known.add(s.out, out)
		for _, v := range s.in {
			if lastUse[v] == s {
				delete(known, v)
			}
		}
	}
	results := known.of(outputs)
	return results, opkit.Failure(results)
}

// sums maps values to the sums of what has been added for them.
type sums map[value]value

func (s sums) add(keys, terms []value) {
	for i, term := range terms {
		if term != nil {
			s[keys[i]] = opkit.Plus(s[keys[i]], term)
		}
	}
}

func (s sums) of(keys []value) []value { return lists.Map(keys, func(v value) value { return s[v] }) }
