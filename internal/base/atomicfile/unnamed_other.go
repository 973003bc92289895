//go:build !linux

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
)

func systemOpenUnnamed(string, fs.FileMode) (*os.File, bool) { return nil, false }

func systemGiveName(*os.File, string) error { return errors.ErrUnsupported }
