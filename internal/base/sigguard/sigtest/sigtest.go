// Package sigtest lets tests see the process's signal handlers.
package sigtest

// Action is a signal's handler and flags.
type Action struct{ Handler, Flags uint64 }
