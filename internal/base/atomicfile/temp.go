package atomicfile

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"
)

const (
	// moment is far longer than a file is without its lock, as it is created or renamed.
	moment = time.Minute
	// longAgo is the age at which a file is given up, if no lock can tell whether its writer lives.
	longAgo = 24 * time.Hour
)

var (
	// ours matches temporary files, with and without a machine, and locks.
	ours = regexp.MustCompile(`^\.tfx-[0-9a-f]{16}-(?:(?:([0-9a-f]{8})-)?[A-Z2-7]{26}|(lock))$`)

	// machine marks the files made here. Some shared file systems keep each machine's locks to itself.
	machine = sync.OnceValue(func() string {
		name, _ := os.Hostname()
		return fmt.Sprintf("%.4x", sha256.Sum256([]byte(name)))
	})

	// tidied has the folders that this process has tidied. They may hold very many files.
	tidied sync.Map

	// These are variables for the tests to stand in for other file systems.
	openUnnamed, giveName, tryLock = systemOpenUnnamed, systemGiveName, systemTryLock
)

// prefix starts the names of the hidden files that go with a target.
func prefix(target string) string {
	return fmt.Sprintf(".tfx-%.8x-", sha256.Sum256([]byte(filepath.Base(target))))
}

// A temp is a file that is to replace another. If it can, it has no name until it is whole, so
// that a kill leaves nothing. Its lock tells others that a writer still lives.
type temp struct {
	*os.File
	path    string
	unnamed bool
}

func newTemp(target string, perm fs.FileMode) (_ *temp, err error) {
	dir := filepath.Dir(target)
	t := &temp{path: filepath.Join(dir, prefix(target)+machine()+"-"+rand.Text())}
	if t.File, t.unnamed = openUnnamed(dir, perm); !t.unnamed {
		if t.File, err = os.OpenFile(t.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm); err != nil {
			return nil, err
		}
	}
	_ = tryLock(t.File, true) // some file systems have no locks
	return t, nil
}

// copyToName saves an unnamed file where links turn out to be forbidden.
func (t *temp) copyToName() error {
	unnamed := t.File
	defer unnamed.Close() //nolint:errcheck // it is only read
	info, err := unnamed.Stat()
	if err != nil {
		return err
	}
	if t.File, err = os.OpenFile(t.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode()); err != nil {
		return err
	}
	_, _ = tryLock(t.File, true), t.Chmod(info.Mode()) // some file systems have neither
	_, err = io.Copy(t.File, io.NewSectionReader(unnamed, 0, info.Size()))
	return errors.Join(err, t.Sync())
}

// commit gives a file that has been synced the name of target.
func (t *temp) commit(target string) error {
	if t.unnamed && giveName(t.File, t.path) != nil {
		if err := t.copyToName(); err != nil {
			return err
		}
	}
	if runtime.GOOS == "windows" { // which cannot rename an open file
		if err := t.Close(); err != nil {
			return err
		}
	}
	return os.Rename(t.path, target)
}

// drop closes the file, and removes it unless it was committed.
func (t *temp) drop() { _, _ = t.Close(), os.Remove(t.path) }

// tidyOnce removes what it can of the files that killed processes have left in a folder.
func tidyOnce(dir string) {
	absolute, _ := filepath.Abs(dir)
	if _, done := tidied.LoadOrStore(absolute, true); !done {
		tidy(dir, "")
	}
}

// tidy also removes the temporary files with a prefix, if that is not empty, on which it finds no lock.
func tidy(dir, prefix string) {
	folder, err := os.Open(dir)
	if err != nil {
		return
	}
	defer folder.Close() //nolint:errcheck // it is only read
	for err == nil {
		var entries []fs.DirEntry
		entries, err = folder.ReadDir(1024)
		for _, e := range entries {
			if m := ours.FindStringSubmatch(e.Name()); m != nil && e.Type().IsRegular() {
				if path := filepath.Join(dir, e.Name()); m[2] != "" {
					removeIdleLock(path)
				} else if abandoned(path, m[1] == machine(), prefix != "" && strings.HasPrefix(e.Name(), prefix)) {
					_ = os.Remove(path)
				}
			}
		}
	}
}

// abandoned reports whether a temporary file has lost its writer. It is claimed if no other should have one.
func abandoned(path string, madeHere, claimed bool) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close() //nolint:errcheck // it is only read
	locking := tryLock(f, false)
	info, err := f.Stat()
	if err != nil || errors.Is(locking, errHeld) {
		return false
	}
	age := time.Since(info.ModTime())
	settled := age > moment || info.Size() > 0 && runtime.GOOS != "windows"
	return claimed || age > longAgo || locking == nil && madeHere && settled
}
