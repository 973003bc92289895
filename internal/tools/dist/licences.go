package main

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

var licenceName = regexp.MustCompile(`(?i)licen[cs]e|^(copying|notice|patents|authors)`)

// addLicences adds the licence of Go, and those of every package of another module that is linked in.
func (t target) addLicences(files contents) error {
	goroot, err := t.goOutput("env", "GOROOT")
	if err != nil {
		return err
	}
	if err := files.addLicencesAbove("licenses/go", goroot, "."); err != nil {
		return err
	}
	packages, err := t.goOutput("list", "-deps", "-f",
		"{{if and .Module (not .Module.Main)}}{{.ImportPath}} {{.Module.Path}} {{.Module.Dir}}{{end}}", command)
	if err != nil {
		return err
	}
	for line := range strings.SplitSeq(packages, "\n") {
		fields := strings.SplitN(line, " ", 3)
		pkg, module, root := fields[0], fields[1], fields[2]
		if err := files.addLicencesAbove("licenses/"+module, root, path.Clean("."+strings.TrimPrefix(pkg, module))); err != nil {
			return err
		}
	}
	return nil
}

// addLicencesAbove puts under name the licences in a folder within root, and in those
// between the two. There must be one.
func (c contents) addLicencesAbove(name, root, within string) error {
	found := false
	for folder := within; ; folder = path.Dir(folder) {
		entries, err := os.ReadDir(filepath.Join(root, folder))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if file := entry.Name(); licenceName.MatchString(file) && path.Ext(file) != ".go" {
				found = true
				if err := c.add(path.Join(name, folder, file), filepath.Join(root, folder, file)); err != nil {
					return err
				}
			}
		}
		if folder == "." {
			break
		}
	}
	if !found {
		return fmt.Errorf("%s has no licence", filepath.Join(root, within))
	}
	return nil
}
