// Package meter lets a long kernel tell how far it has come, through its context.
package meter

import (
	"context"
	"sync/atomic"
)

type key struct{}

// With returns a context under which kernels add their multiply-adds to count, as they
// go. Small kernels do not, nor need those of every back end.
func With(ctx context.Context, count *atomic.Int64) context.Context {
	return context.WithValue(ctx, key{}, count)
}

// From returns the count to add to, or nil.
func From(ctx context.Context) *atomic.Int64 {
	count, _ := ctx.Value(key{}).(*atomic.Int64)
	return count
}
