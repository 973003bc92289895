package atomicfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantContents(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %.20q (error %v), want %q", path, got, err, want)
	}
}

func TestFailureChangesNothing(t *testing.T) {
	dir := t.TempDir()
	old := filepath.Join(dir, "old")
	check(t, Write(t.Context(), old, text("first")), Write(t.Context(), old, text("kept")))
	for _, path := range []string{old, filepath.Join(dir, "new")} {
		err := Write(t.Context(), path, func(w io.Writer) error {
			return errors.Join(text("part")(w), io.ErrShortWrite)
		})
		if !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("got %v, want the error of fill", err)
		}
		for _, rest := range []string{"", strings.Repeat("x", 2*pollBytes)} {
			ctx, cancel := context.WithCancel(t.Context())
			err = Write(ctx, path, func(w io.Writer) error {
				cancel()
				n, err := io.WriteString(w, rest)
				if n > pollBytes {
					t.Errorf("wrote %d bytes after cancellation", n)
				}
				return err
			})
			if cancel(); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v, want cancellation", err)
			}
		}
	}
	wantContents(t, old, "kept")
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 1 {
		t.Errorf("the directory holds %v (error %v)", entries, err)
	}
}

func TestBadPaths(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "missing", "file")
	if err := Write(t.Context(), path, text("x")); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want an error that names the path", err)
	}
	for _, path := range []string{dir, ""} {
		if Write(t.Context(), path, text("x")) == nil {
			t.Errorf("wrote to %q", path)
		}
	}
}

func TestCheckRefusesAReadOnlyFile(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root can write any file")
	}
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, nil, 0o400); err != nil {
		t.Fatal(err)
	}
	if err := Check(path); !errors.Is(err, os.ErrPermission) {
		t.Errorf("got %v", err)
	}
}
