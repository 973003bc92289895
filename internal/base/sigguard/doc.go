// Package sigguard keeps C libraries from replacing Go's signal handlers.
//
// NVRTC and MPICH set handlers with C's signal(), and put the old ones back in the same
// way. That drops SA_ONSTACK, so the next such signal runs on a goroutine's small stack
// and crashes the process.
//
// The package is empty on systems on which tfx loads no such library.
package sigguard
