//go:build aix || !(unix || windows)

package atomicfile

import (
	"errors"
	"os"
)

const noFollow = 0

func systemTryLock(*os.File, bool) error { return errors.ErrUnsupported }
