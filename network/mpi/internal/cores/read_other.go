//go:build !linux

package cores

import "io/fs"

func affinity() (bound, allowed []int) { return nil, nil }

func identity(_ fs.FS, dir string) string { return dir }
