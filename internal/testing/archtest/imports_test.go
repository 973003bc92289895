// Package archtest checks the structure of the module.
package archtest

import (
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tfx/tfx/"

// layers lists the folders from the bottom up, as docs/reference/architecture.md draws them. A package
// may import those of its own layer and below.
var layers = []struct {
	name    string
	folders []string
}{
	{"base", []string{"internal/base"}},
	{"data and paths", []string{"tensor", "pathopt", "dotgeneral"}},
	{"kernels", []string{"device", "internal/run", "internal/testing/reach", "internal/testing/devicesim"}},
	{"graphs", []string{"graph", "internal/symbolic", "einsum", "ad", "linalg"}},
	{"networks", []string{"network"}},
	{"programs", []string{"cmd", "examples", "bench", "internal/testing", "internal/tools"}},
}

func layer(pkg string) int {
	for i, l := range layers {
		if slices.ContainsFunc(l.folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", module+folder+"/") }) {
			return i
		}
	}
	return -1
}

func TestImportsPointDownwards(t *testing.T) {
	for _, fields := range list(t, "-f", "{{.ImportPath}}{{range .Imports}}\t{{.}}{{end}}", module+"...") {
		pkg := fields[0]
		if layer(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, imported := range fields[1:] {
			if imported == "C" && pkg != module+"cmd/libtfx" {
				t.Errorf("%s needs cgo", pkg)
			} else if above := layer(imported); above > layer(pkg) {
				t.Errorf("%s imports %s, from the layer of %s", pkg, imported, layers[above].name)
			}
		}
	}
}
