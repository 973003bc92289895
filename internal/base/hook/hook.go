// Package hook is where package graph leaves the unexported functions that the rest of
// the module needs. It lies below graph and so cannot name their types; package
// backstage gives them back.
package hook

import "sync/atomic"

// Graph holds the functions, which package backstage describes.
var Graph struct {
	Attach, Blame, Context, Dot, DotLabeled, Evaluate, Expand, MetaText, Parameter, Reapply, Recall, Record any

	Argument, Data, Edges, IsWeak, JitOf, Keep, Now, Recorders, Results, Seed, SharedMeta, Placeholder, Superseded any
}

// Recorder makes eager values keep their history, so that they can be differentiated.
type Recorder interface {
	// Recording is asked each time that one of the recorder's values is used.
	Recording() bool
	// CopiesAfter returns the ID of a node. The history keeps a copy of the caller's memory
	// behind any value that is newer.
	CopiesAfter() uint64
}

// Tape is a Recorder that never ends: if it is not recording, it is paused.
type Tape interface {
	Recorder
	// Pauses returns recorders that never record, and so mark only the values that are
	// computed at this moment.
	Pauses() []Recorder
}

// PausesBegun counts the pauses of all tapes, to spare work that only they make necessary.
var PausesBegun atomic.Uint64

// Jit is one trace of a jitted function. The values that follow from its arguments carry it.
type Jit struct {
	// Quiet says that their nodes do without a file and a line, which are slow to find.
	Quiet bool
	// Memo is what package transform keeps between the traces.
	Memo any
}
