// Package atomicfile writes files that appear whole or not at all, and locks them.
package atomicfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// pollBytes is the most that is written between two looks at the context.
	pollBytes = 4 << 20
	// maxLinks ends a cycle of symbolic links.
	maxLinks = 255
)

// Write replaces the file at path with what fill writes. If it fails, or ctx is
// done first, an existing file is untouched and nothing new is left behind. Nor is anything
// after a kill, where files can be made without a name; elsewhere the next process to write
// in the folder removes it.
//
// An existing file must be writable, and keeps its permissions. A symbolic
// link is followed. What cannot be replaced, such as a pipe, a device or
// /dev/stdout, is written to directly.
func Write(ctx context.Context, path string, fill func(io.Writer) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	target, descriptor, err := resolve(path)
	if err != nil {
		return renamed(err, path)
	}
	existing, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) && path != "" {
		return renamed(replace(ctx, target, nil, fill), path)
	}
	if err != nil {
		return err
	}
	info, err := existing.Stat()
	if err == nil && (descriptor || !info.Mode().IsRegular()) {
		// The deadline frees a write that is blocked on a full pipe.
		defer context.AfterFunc(ctx, func() { _ = existing.SetWriteDeadline(time.Now()) })()
		return errors.Join(fill(polled{ctx, existing}), existing.Close())
	}
	if err := errors.Join(err, existing.Close()); err != nil {
		return err
	}
	return renamed(replace(ctx, target, info, fill), path)
}

// Check reports why Write could not create a file at path, so that a caller can
// fail before long work. It changes nothing.
func Check(path string) error {
	target, descriptor, err := resolve(path)
	if err != nil {
		return renamed(err, path)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return &fs.PathError{Op: "write", Path: path, Err: errors.New("is a directory")}
	} else if descriptor || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	if existing, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_ = existing.Close() // nothing was written
	} else if !errors.Is(err, fs.ErrNotExist) {
		return renamed(err, path)
	}
	f, err := newTemp(target, 0o600)
	if err == nil {
		f.drop()
	}
	return renamed(err, path)
}

// Same reports whether writing a would replace b. Neither need exist yet.
func Same(a, b string) bool {
	a, _, errA := resolve(a)
	b, _, errB := resolve(b)
	folderA, _ := os.Stat(filepath.Dir(a))
	folderB, _ := os.Stat(filepath.Dir(b))
	return errA == nil && errB == nil && filepath.Base(a) == filepath.Base(b) && os.SameFile(folderA, folderB)
}

// resolve follows symbolic links, of which the last may dangle. It reports
// whether they lead to an open descriptor: renaming over the file behind one
// would take that file away from the descriptor's owner.
func resolve(path string) (target string, descriptor bool, err error) {
	for range maxLinks {
		// Cleaning the path first would get "link/.." wrong.
		dir, name := filepath.Split(path)
		if dir, err = filepath.EvalSymlinks(dir + "."); err != nil {
			return "", false, err
		}
		path = filepath.Join(dir, name)
		if dir == "/dev/fd" || strings.HasPrefix(dir, "/proc/") {
			return path, true, nil
		}
		link, err := os.Readlink(path)
		if err != nil {
			return path, false, nil // not a link
		}
		if path = link; !filepath.IsAbs(link) {
			path = dir + string(filepath.Separator) + link
		}
	}
	return "", false, &fs.PathError{Op: "open", Path: path, Err: errors.New("too many levels of symbolic links")}
}

// replace fills a new file beside target and renames it over old, which may be nil.
func replace(ctx context.Context, target string, old fs.FileInfo, fill func(io.Writer) error) error {
	perm := fs.FileMode(0o666)
	if old != nil {
		perm = old.Mode().Perm()
	}
	tidyOnce(filepath.Dir(target))
	f, err := newTemp(target, perm)
	if err != nil {
		return err
	}
	defer f.drop()
	if old != nil {
		// This undoes the umask. File systems without permissions refuse it.
		_ = f.Chmod(perm)
	}
	if err := fill(polled{ctx, f}); err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), ctx.Err()); err != nil {
		return err
	}
	if err := f.commit(target); err != nil {
		return err
	}
	// This makes the new name outlast a crash. Windows and some file systems refuse it.
	if dir, err := os.Open(filepath.Dir(target)); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
	return nil
}

// renamed makes an error name the caller's path, not a temporary file.
func renamed(err error, path string) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: "write", Path: path, Err: e.Err}
	}
	return err
}

// polled is a writer that fails once its context is done.
type polled struct {
	ctx context.Context
	w   io.Writer
}

func (p polled) Write(b []byte) (written int, err error) {
	for written < len(b) && err == nil {
		var n int
		n, err = p.w.Write(b[written:min(written+pollBytes, len(b))])
		written += n
		if p.ctx.Err() != nil {
			err = p.ctx.Err()
		}
	}
	return written, err
}
