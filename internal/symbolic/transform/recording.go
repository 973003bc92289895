package transform

import (
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/hook"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
)

// recording is the history of one eager call of a function, as a function of its arguments and
// then of what it captured.
type recording struct {
	params, outputs []value
	steps           []*step
	serial          uint64
	hasUserRules    bool
	// fragile is whether a probe is needed at these very arguments, and factorizes whether it may be at others.
	fragile    func() bool
	factorizes bool
}

// sealed marks the arguments of a recording. They stand for a solution, but do not have its derivative.
type sealed struct{}

func (sealed) Recording() bool { return false }

func (sealed) CopiesAfter() uint64 { return 0 }

var errLeaked = errors.New("a value from inside the step of a fixed point is used after that step; return it as a part of the fixed point, or apply StopGradient to it")

func (s *step) isSealed() bool {
	_, identity := s.Op().(lower.Identity)
	return identity && slices.Contains(backstage.Recorders(s.out[0]), hook.Recorder(sealed{}))
}

// record calls f on eager constants. The recording is nil unless an output is being differentiated.
func record(f Func, args []value) (r *recording, outputs []value, err error) {
	c := &call{copiesAfter: Now()}
	params := lists.Map(args, func(v value) value { return backstage.Record(c, v, sealed{}) })
	start := Now()
	outputs, err = f(slices.Clone(params)...)
	if c.done.Store(true); err != nil || !slices.ContainsFunc(outputs, value.IsRecorded) {
		return nil, outputs, err
	}
	steps := workSince(start, outputs)
	o := newOutline(lists.Map(steps, func(s *step) *graph.Node { return s.Node }), params, outputs, false)
	r = &recording{params: slices.Concat(params, o.captured), outputs: outputs, steps: steps, serial: lastSerial.Add(1), hasUserRules: o.hasUserRules()}
	r.fragile = sync.OnceValue(func() bool { return slices.ContainsFunc(steps, (*step).fragile) })
	r.factorizes = slices.ContainsFunc(steps, (*step).factorizes)
	return r, outputs, nil
}

// isAt reports whether args hold the tensors that were recorded.
func (r *recording) isAt(args []value) bool {
	return slices.EqualFunc(args, r.params, func(v, w value) bool { return !v.IsTraced() && backstage.Data(v) == backstage.Data(w) })
}

// Call applies the operations to args. If those are as recorded, it computes nothing, and only
// gives the results a new history.
func (r *recording) Call(args ...value) ([]value, error) {
	if !r.isAt(args) {
		return replay(r.steps, r.params, args, r.outputs)
	}
	results, err := sweep(r.steps, r.params, args, r.outputs, func(s *step, in []value) ([]value, error) {
		return backstage.Recall(s.Node, in...)
	})
	return opkit.OrElse(results, r.outputs), err
}

// HasUserRules implements [UserRuled].
func (r *recording) HasUserRules() bool { return r.hasUserRules }

func (r *recording) String() string { return "recording " + strconv.FormatUint(r.serial, 10) }
