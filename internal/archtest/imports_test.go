// Package archtest checks the structure of the module.
package archtest

import (
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tfx/tfx/"

// layers lists the packages from the bottom up. One covers those in its folder
// that are not listed themselves.
var layers = []string{"internal", "tensor", "pathopt", "dotgeneral", "device", "internal/reach", "device/devicetest", "device/cpu", "internal/devicesim", "device/cuda", "internal/lower", "graph", "internal/backstage", "graph/engine", "graph/typed", "internal/transform", "graph/control", "graph/stablehlo", "einsum", "ad", "linalg", "graph/stablehlo/internal/suite", "network", "network/generate", "network/formats", "internal/residencytest", "cmd/tfx", "bench", "examples"}

func layer(pkg string) int {
	for i, name := range slices.Backward(layers) {
		if strings.HasPrefix(pkg+"/", module+name+"/") {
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
			if layer(imported) > layer(pkg) || imported == "C" {
				t.Errorf("%s imports %s", pkg, imported)
			}
		}
	}
}
