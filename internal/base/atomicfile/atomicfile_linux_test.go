package atomicfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestKeepsPermissions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for _, perm := range []os.FileMode{0o600, 0o666} {
		check(t, os.WriteFile(path, nil, perm), os.Chmod(path, perm), Write(t.Context(), path, text("new")))
		info, err := os.Stat(path)
		if check(t, err); info.Mode() != perm {
			t.Errorf("mode %v, want %v", info.Mode(), perm)
		}
	}
}

func TestFollowsLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.MkdirAll("a/b", 0o777), os.Symlink("a/b", "short"), os.Symlink("../file", "a/b/link"))
	for _, contents := range []string{"dangling", "existing"} {
		check(t, Write(t.Context(), "short/link", text(contents)))
		wantContents(t, "a/file", contents)
	}
	check(t, os.Symlink("loop", "loop"))
	if Write(t.Context(), "loop", text("x")) == nil {
		t.Error("wrote through a cycle of links")
	}
}

func TestWritesToADescriptor(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	check(t, text("one ")(f), Write(t.Context(), fmt.Sprintf("/dev/fd/%d", f.Fd()), text("two")), f.Close())
	wantContents(t, f.Name(), "one two")
}

func TestWritesToAPipeUntilCancelled(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	check(t, unix.Mkfifo(path, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error)
	go func() { done <- Write(ctx, path, text("hello"+string(make([]byte, pollBytes)))) }()
	r, err := os.Open(path)
	check(t, err)
	start, err := io.ReadAll(io.LimitReader(r, 5))
	cancel()
	if err := <-done; string(start) != "hello" || !errors.Is(err, context.Canceled) {
		t.Errorf("read %q, and Write returned %v", start, err)
	}
	check(t, err, r.Close())
}
