// Dist makes the archives of a release in the folder dist. It runs at the root of the module:
//
//	go run ./internal/tools/dist linux/amd64 windows/arm64
package main

import (
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tfx/tfx/internal/base/atomicfile"
)

const (
	command = "./cmd/tfx"
	folder  = "dist"
)

func main() {
	log.SetFlags(0)
	if err := release(os.Args[1:]); err != nil {
		log.Fatal("dist: ", err)
	}
}

func release(targets []string) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	var sums strings.Builder
	for _, name := range targets {
		system, arch, ok := strings.Cut(name, "/")
		if !ok {
			return fmt.Errorf("%q is not a target such as linux/amd64", name)
		}
		archive, sum, err := target{system, arch}.pack()
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Println(filepath.Join(folder, archive))
		fmt.Fprintf(&sums, "%x  %s\n", sum, archive)
	}
	return atomicfile.Write(context.Background(), filepath.Join(folder, "SHA256SUMS"), func(w io.Writer) error {
		_, err := io.WriteString(w, sums.String())
		return err
	})
}

type target struct{ system, arch string }

// goOutput runs the go command for t, and returns what it prints.
func (t target) goOutput(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+t.system, "GOARCH="+t.arch, "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}

// pack builds the command for t, and writes its archive.
func (t target) pack() (name string, sum []byte, err error) {
	binary, extension, write := "tfx", ".tar.gz", archive.writeTar
	if t.system == "windows" {
		binary, extension, write = "tfx.exe", ".zip", archive.writeZip
	}
	scratch, err := os.MkdirTemp("", "tfx-dist")
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	built := filepath.Join(scratch, binary)
	if _, err := t.goOutput("build", "-trimpath", "-buildvcs=true", "-ldflags=-s -w", "-o", built, command); err != nil {
		return "", nil, err
	}
	// Go takes the version from git: a tag, or else the commit. With no repository it is "(devel)".
	info, err := buildinfo.ReadFile(built)
	if err != nil {
		return "", nil, err
	}
	files, err := t.documents()
	if err != nil {
		return "", nil, err
	}
	files[binary] = built
	a := archive{root: fmt.Sprintf("tfx-%s-%s-%s", strings.Trim(info.Main.Version, "()"), t.system, t.arch), files: files, program: binary}

	name = a.root + extension
	hash := sha256.New()
	err = atomicfile.Write(context.Background(), filepath.Join(folder, name), func(w io.Writer) error {
		return write(a, io.MultiWriter(w, hash))
	})
	return name, hash.Sum(nil), err
}

// documents returns the paths of the manual and the licences, by their names in an archive.
func (t target) documents() (contents, error) {
	files := contents{"README.md": "README.md", "LICENSE": "LICENSE"}
	if err := files.add("docs", "docs"); err != nil {
		return nil, err
	}
	return files, t.addLicences(files)
}

// contents maps names in an archive to paths on disk.
type contents map[string]string

// add puts the file at path, or all the files under it, at name.
func (c contents) add(name, path string) error {
	return filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			c[name+filepath.ToSlash(strings.TrimPrefix(file, path))] = file
		}
		return err
	})
}
