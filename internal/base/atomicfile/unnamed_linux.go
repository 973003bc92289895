package atomicfile

import (
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// systemOpenUnnamed creates a file in dir that has no name, if the file system can. NFS cannot.
func systemOpenUnnamed(dir string, perm fs.FileMode) (*os.File, bool) {
	f, err := os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, perm)
	if err != nil {
		return nil, false
	}
	if _, err := os.Stat(procPath(f)); err != nil {
		_ = f.Close() // it could never be named
		return nil, false
	}
	return f, true
}

func procPath(f *os.File) string { return fmt.Sprint("/proc/self/fd/", f.Fd()) }

func systemGiveName(f *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, procPath(f), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}
