package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tfx": main})
}

func TestScripts(t *testing.T) { runScripts(t, "testdata") }

func TestStoredSamples(t *testing.T) { runScripts(t, "../../testdata") }

func runScripts(t *testing.T, dir string) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"zeros": zeros, "truncate": truncate, "bundle": bundle, "exits": exits, "keeps": keeps,
		},
	})
}

// exits CODE ARG... runs tfx, which must fail with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("tfx", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// keeps SAMPLE checks that the JSON just printed has the sample's version, and each of
// its keys with a value of the same type.
func keeps(ts *testscript.TestScript, _ bool, args []string) {
	var got, want map[string]any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &got))
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &want))
	for key, value := range want {
		if own, ok := got[key]; !ok || reflect.TypeOf(own) != reflect.TypeOf(value) || key == "version" && own != value {
			ts.Fatalf("%q is %v, and in the sample %v", key, own, value)
		}
	}
}

// zeros FILE SIZE... writes a float64 array.
func zeros(ts *testscript.TestScript, _ bool, args []string) {
	var shape []int
	for _, arg := range args[1:] {
		size, err := strconv.Atoi(arg)
		ts.Check(err)
		shape = append(shape, size)
	}
	t, err := tensor.Zeros(tensor.Float64, shape...)
	ts.Check(err)
	f, err := os.Create(ts.MkAbs(args[0]))
	ts.Check(err)
	ts.Check(npy.Write(f, t))
	ts.Check(f.Close())
}

// truncate FILE drops the last byte.
func truncate(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.Truncate(ts.MkAbs(args[0]), int64(len(ts.ReadFile(args[0]))-1)))
}

// bundle ARCHIVE FILE... gathers .npy files.
func bundle(ts *testscript.TestScript, _ bool, args []string) {
	arrays := map[string]*tensor.Tensor{}
	for _, file := range args[1:] {
		t, err := npy.Load(ts.MkAbs(file))
		ts.Check(err)
		arrays[strings.TrimSuffix(file, ".npy")] = t
	}
	ts.Check(npy.Options{Compress: true}.SaveArchive(context.Background(), ts.MkAbs(args[0]), arrays))
}
