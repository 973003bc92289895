package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestScriptsOnTheStandIn(t *testing.T) {
	if os.Getenv("TFX_TEST_CUDA") != "standin" {
		t.Skip("needs the stand-in for a GPU: see docs/guides/gpu.md")
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/gpu",
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"zeros": zeros},
		Setup: func(env *testscript.Env) error {
			env.Setenv("LD_LIBRARY_PATH", os.Getenv("LD_LIBRARY_PATH"))
			return nil
		},
	})
}
