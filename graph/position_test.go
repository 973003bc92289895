package graph

import (
	"runtime"
	"strings"
	"testing"
)

func TestInlinedClosuresBelongToTheLibrary(t *testing.T) {
	_, here, _, _ := runtime.Caller(0)
	root := strings.TrimSuffix(here, "graph/position_test.go")
	for _, c := range []struct {
		function, file string
		want           bool
	}{
		{"main.main.(*Tensor).Add.func1", root + "network/tensor.go", true},
		{module + "network.(*Tensor).Map", root + "network/tensor.go", true},
		{"main.main.func1", "/home/ada/network/main.go", false},
		{"main.main.func1", root + "examples/trg/main.go", false},
	} {
		if got := inLibrary(runtime.Frame{Function: c.function, File: c.file}); got != c.want {
			t.Errorf("%s in %s: got %v", c.function, c.file, got)
		}
	}
}
