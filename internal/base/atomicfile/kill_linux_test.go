package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// imitate takes from the file system what the words name.
func imitate(t *testing.T, lacks string) {
	t.Cleanup(func() { openUnnamed, giveName, tryLock = systemOpenUnnamed, systemGiveName, systemTryLock })
	if strings.Contains(lacks, "unnamed") {
		openUnnamed = func(string, fs.FileMode) (*os.File, bool) { return nil, false }
	}
	if strings.Contains(lacks, "links") {
		giveName = func(*os.File, string) error { return unix.EPERM }
	}
	if strings.Contains(lacks, "locks") {
		tryLock = func(*os.File, bool) error { return unix.ENOSYS }
	}
}

// TestWriter is the process that the other tests kill, in mid-write and with a lock.
func TestWriter(t *testing.T) {
	path := os.Getenv("TFX_TEST_WRITE")
	if path == "" {
		t.Skip("runs only as a child")
	}
	imitate(t, os.Getenv("TFX_TEST_LACKS"))
	_, err := Lock(t.Context(), path)
	check(t, err, Write(t.Context(), path, func(w io.Writer) error {
		check(t, text("part")(w))
		fmt.Println("writing")
		_, err := io.ReadAll(os.Stdin)
		return err
	}))
}

func startWriter(t *testing.T, path, lacks string) (pid int, kill func()) {
	imitate(t, lacks)
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestWriter$")
	cmd.Env = append(os.Environ(), "TFX_TEST_WRITE="+path, "TFX_TEST_LACKS="+lacks)
	_, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	check(t, errIn, errOut, cmd.Start())
	if line, err := bufio.NewReader(out).ReadString('\n'); line != "writing\n" {
		t.Fatal(line, err)
	}
	return cmd.Process.Pid, func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
}

// temporaries returns those that are left once a new process has written another file in dir.
func temporaries(t *testing.T, dir string) []string {
	t.Helper()
	tidied.Clear()
	check(t, Write(t.Context(), filepath.Join(dir, "other"), text("whole")))
	wantContents(t, filepath.Join(dir, "other"), "whole")
	names, err := filepath.Glob(filepath.Join(dir, ".tfx-*"))
	check(t, err)
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "-lock") })
}

func TestAKillLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	f, ok := openUnnamed(dir, 0o600)
	if !ok {
		t.Skip("the file system has no unnamed files")
	}
	check(t, f.Close())
	_, kill := startWriter(t, filepath.Join(dir, "file"), "")
	kill()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 1 || !strings.HasSuffix(entries[0].Name(), "-lock") {
		t.Errorf("the folder holds %v (error %v)", entries, err)
	}
}

func TestTheNextWriteRemovesWhatAKillLeft(t *testing.T) {
	dir := t.TempDir()
	_, kill := startWriter(t, filepath.Join(dir, "file"), "unnamed")
	if left := temporaries(t, dir); len(left) != 1 {
		t.Errorf("of a live writer, %v are left", left)
	}
	kill()
	if left := temporaries(t, dir); len(left) != 0 {
		t.Errorf("of a dead writer, %v are left", left)
	}
}

func TestWithoutLocksOnlyOldOrClaimedFilesGo(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	_, kill := startWriter(t, path, "unnamed locks")
	defer kill()
	if left := temporaries(t, dir); len(left) != 1 {
		t.Errorf("of a live writer, %v are left", left)
	}
	unlock, err := Lock(t.Context(), path)
	check(t, err)
	unlock()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 1 {
		t.Errorf("the folder holds %v (error %v)", entries, err)
	}
}

func TestFilesFromElsewhereGoOnlyWhenOld(t *testing.T) {
	dir, random := t.TempDir(), strings.Repeat("A", 26)
	// They are from another machine, an earlier release, a dead lock, and the user.
	names := []string{prefix("a") + "00000000-" + random, prefix("b") + random, prefix("c") + "lock", ".tfx-notes"}
	for age, want := range map[time.Duration]int{time.Hour: 4, 2 * longAgo: 1} {
		for _, name := range names {
			then, path := time.Now().Add(-age), filepath.Join(dir, name)
			check(t, os.WriteFile(path, []byte("x"), 0o600), os.Chtimes(path, then, then))
		}
		temporaries(t, dir)
		if left, _ := filepath.Glob(filepath.Join(dir, ".tfx-*")); len(left) != want || !slices.Contains(left, filepath.Join(dir, ".tfx-notes")) {
			t.Errorf("after %v, %v are left", age, left)
		}
	}
}

func TestWriteWhereLinksAreForbidden(t *testing.T) {
	imitate(t, "links")
	if left := temporaries(t, t.TempDir()); len(left) != 0 {
		t.Errorf("%v are left", left)
	}
}

func TestALockDiesWithItsProcess(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "file"), filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(path, link))
	pid, kill := startWriter(t, path, "")
	_, err := Lock(t.Context(), link)
	if _, busy := errors.AsType[*BusyError](err); !busy || !strings.Contains(err.Error(), fmt.Sprint("process ", pid)) {
		t.Errorf("got %v", err)
	}
	kill()
	unlock, err := Lock(t.Context(), path)
	check(t, err)
	unlock()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 0 {
		t.Errorf("the folder holds %v (error %v)", entries, err)
	}
}
