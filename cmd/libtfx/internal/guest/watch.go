package guest

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

const (
	// brief is the predicted time under which work stays on the caller's thread, and cannot be
	// cancelled. Waking another thread and then this one would be a large part of it.
	brief = 2e-3
	// beat is the time between two polls.
	beat = 50 * time.Millisecond
)

// ErrInternal matches the errors that were panics.
var ErrInternal = errors.New("a bug in tfx")

// Poll is the caller's way to cancel. It is asked only on the caller's thread, as that is
// where an interpreter such as Python runs its signal handlers.
type Poll interface{ Cancelled() bool }

type contextPoll struct{ context.Context }

func (p contextPoll) Cancelled() bool { return p.Err() != nil }

// Guard turns a panic in work into an error.
func Guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v\n%s", ErrInternal, cause, debug.Stack())
		}
	}()
	return work()
}

// watch polls while work runs on another goroutine. It always waits for the work to end, since
// the caller may then free its arrays.
func watch(poll Poll, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- Guard(func() error { return work(ctx) }) }()
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
			if poll.Cancelled() {
				cancel()
				<-done //nolint:errcheck // A search would answer with its best tree so far.
				return context.Canceled
			}
		}
	}
}
