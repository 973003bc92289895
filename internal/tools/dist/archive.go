package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"
)

// modified is the time of every member, so that one commit always gives the same archives.
var modified = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// archive is a folder of files, one of which is executable.
type archive struct {
	root    string
	files   contents
	program string
}

// write writes each file, in the order of their names, where create says.
func (a archive) write(create func(name string, mode fs.FileMode, size int) (io.Writer, error)) error {
	for _, name := range slices.Sorted(maps.Keys(a.files)) {
		data, err := os.ReadFile(a.files[name])
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644)
		if name == a.program {
			mode = 0o755
		}
		member, err := create(a.root+"/"+name, mode, len(data))
		if err != nil {
			return err
		}
		if _, err := member.Write(data); err != nil {
			return err
		}
	}
	return nil
}

func (a archive) writeTar(w io.Writer) error {
	compressed := gzip.NewWriter(w)
	members := tar.NewWriter(compressed)
	err := a.write(func(name string, mode fs.FileMode, size int) (io.Writer, error) {
		return members, members.WriteHeader(&tar.Header{Name: name, Mode: int64(mode), Size: int64(size), ModTime: modified})
	})
	return errors.Join(err, members.Close(), compressed.Close())
}

func (a archive) writeZip(w io.Writer) error {
	members := zip.NewWriter(w)
	err := a.write(func(name string, mode fs.FileMode, _ int) (io.Writer, error) {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: modified}
		header.SetMode(mode)
		return members.CreateHeader(header)
	})
	return errors.Join(err, members.Close())
}
