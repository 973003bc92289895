package atomicfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

// patience is how long Lock waits. A process that has just been killed takes a while to let go.
const patience = 500 * time.Millisecond

var errHeld = errors.New("it is locked")

// BusyError is the failure of a [Lock] that another holds.
type BusyError struct{ holder string }

// Error names the holder, if it is known.
func (e *BusyError) Error() string {
	if e.holder == "" {
		return "another run is using it"
	}
	return fmt.Sprintf("another run is using it (%s)", e.holder)
}

// Lock keeps others from locking path, which need not exist, until unlock is called or the
// process ends. It removes the temporary files that killed writers of path have left.
//
// It fails only with a [*BusyError] or the context's error. Where there can be no lock, as in a
// folder that is read-only or on a file system without them, it succeeds and keeps nobody out.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	target, descriptor, err := resolve(path)
	if err != nil || descriptor {
		return func() {}, nil
	}
	// The file itself will not do, as it is replaced.
	name := filepath.Join(filepath.Dir(target), prefix(target)+"lock")
	for deadline := time.Now().Add(patience); ; time.Sleep(patience / 25) {
		f, err := acquire(name, os.O_CREATE)
		if !errors.Is(err, errHeld) {
			tidy(filepath.Dir(target), prefix(target))
			if err != nil {
				return func() {}, nil
			}
			host, _ := os.Hostname()
			_ = f.Truncate(0)
			_, _ = fmt.Fprintf(f, "%d %q", os.Getpid(), host) // only for a message
			return func() { release(f) }, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if time.Now().After(deadline) {
			return nil, &BusyError{holder(name)}
		}
	}
}

// acquire returns the file of a lock, which it holds.
func acquire(name string, flag int) (*os.File, error) {
	f, err := os.OpenFile(name, os.O_RDWR|flag|noFollow, 0o666)
	if errors.Is(err, os.ErrPermission) {
		f, err = os.OpenFile(name, os.O_RDONLY|noFollow, 0) // another user's
	}
	if err != nil {
		return nil, err
	}
	if err = tryLock(f, true); err == nil {
		// The last holder may have removed it since it was opened.
		opened, _ := f.Stat()
		if named, _ := os.Stat(name); os.SameFile(opened, named) {
			return f, nil
		}
		err = errHeld
	}
	if _ = f.Close(); flag&os.O_CREATE != 0 && !errors.Is(err, errHeld) {
		_ = os.Remove(name)
	}
	return nil, err
}

// release removes a lock's file while it is held, so that no other can have taken it.
func release(f *os.File) {
	if runtime.GOOS == "windows" { // which removes no file that anyone has open
		_ = f.Close()
	}
	_, _ = os.Remove(f.Name()), f.Close()
}

// removeIdleLock removes the file of a lock whose holder died long ago.
func removeIdleLock(name string) {
	if info, err := os.Stat(name); err != nil || time.Since(info.ModTime()) < longAgo {
		return
	}
	if f, err := acquire(name, 0); err == nil {
		release(f)
	}
}

func holder(name string) string {
	f, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer f.Close() //nolint:errcheck // it is only read
	var pid int
	var host string
	if _, err := fmt.Fscanf(io.LimitReader(f, 512), "%d %q", &pid, &host); err != nil {
		return ""
	}
	return fmt.Sprintf("process %d on %q", pid, host)
}
