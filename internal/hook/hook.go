// Package hook is where package graph leaves the unexported functions that the rest of
// the module needs. It lies below graph and so cannot name their types; package
// backstage gives them back.
package hook

// Graph holds the functions, which package backstage describes.
var Graph struct {
	Attach, Blame, DotLabeled, Evaluate, Expand, MetaText, Parameter, Reapply, Record any
}

// Recorder makes eager values keep their history, so that they can be differentiated.
type Recorder interface {
	// Recording is asked each time that one of the recorder's values is used.
	Recording() bool
}
