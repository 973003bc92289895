//go:build pjrt

package pjrt_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/graph/stablehlo/internal/suite"
	"github.com/tfx/tfx/graph/stablehlo/pjrt"
	"github.com/tfx/tfx/tensor"
)

// TestPlugin needs no files but the plugin, so it can be built here and run elsewhere.
func TestPlugin(t *testing.T) {
	path := os.Getenv("TFX_PJRT_PLUGIN")
	if path == "" {
		t.Skip("set TFX_PJRT_PLUGIN to the path of a plugin")
	}
	var opts pjrt.Options
	if strings.Contains(filepath.Base(path), "cuda") {
		opts.Plugin = map[string]any{"preallocate": false}
	}
	checkSuite(t, open(t, path, opts))
}

func TestMockPlugin(t *testing.T) {
	checkSuite(t, openMock(t, pjrt.Options{Device: 1, CacheEntries: 4}, ""))
}

func checkSuite(t *testing.T, c *pjrt.Client) {
	cases := suite.All(2)
	if testing.Short() {
		quick := []string{"cast", "add", "reshape", "dot_general", "einsum", "scan", "control on every dtype", "while over its cap"}
		cases = slices.DeleteFunc(cases, func(c suite.Case) bool { return !slices.Contains(quick, c.Name) })
	}
	for _, each := range cases {
		t.Run(each.Name, func(t *testing.T) { each.Check(t, c.Run) })
	}
}

func open(t *testing.T, path string, opts pjrt.Options) *pjrt.Client {
	c, err := pjrt.Open(path, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// buildMock compiles the mock against the header that go-xla has from OpenXLA.
func buildMock(t *testing.T) string {
	headers := must(exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/gomlx/go-xla/pkg/pjrt").Output())
	path := filepath.Join(t.TempDir(), "mock.so")
	if out, err := exec.Command("cc", "-shared", "-fPIC", "-Wall", "-Werror", "-isystem", strings.TrimSpace(string(headers)), "-o", path, "testdata/mock_plugin.c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

func mockOptions(t *testing.T, fail string) map[string]any {
	return map[string]any{"python": suite.Python(t), "server": "../testdata/xla_server.py", "fail": fail}
}

// openMock returns a client whose Close fails the test if anything has leaked.
func openMock(t *testing.T, opts pjrt.Options, fail string) *pjrt.Client {
	opts.Plugin = mockOptions(t, fail)
	return open(t, buildMock(t), opts)
}

func TestCache(t *testing.T) {
	c := openMock(t, pjrt.Options{CacheEntries: 2}, "")
	// Each call traces a new program, whose data is an input and so no part of what is kept.
	sum := func(n int, x int64) {
		data := must(tensor.Scalar(x).Broadcast(n))
		got, err := c.Run(t.Context(), must(engine.Compile(graph.SymbolicData(data).Sum())))
		if err != nil || must(got[0].At()) != int64(n)*x {
			t.Errorf("%d times %d is %v, %v", n, x, got, err)
		}
	}
	for i, n := range []int{1, 2, 1, 3, 1, 2} {
		sum(n, int64(i))
	}
	var runs sync.WaitGroup
	for i := range 8 {
		runs.Go(func() { sum(1+i%2, int64(i)) })
	}
	runs.Wait()
	if got, want := c.Cache(), (engine.CacheStats{Hits: 10, Misses: 4, Evictions: 2, Entries: 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRun(t *testing.T) {
	c, x := openMock(t, pjrt.Options{}, ""), graph.Input(tensor.Int64, 2, 3)
	rows := engine.Bind(x, must(tensor.FromRowMajor([]int64{1, 2, 3, -4, 5, 6}, 2, 3)))
	run := func(v *graph.Value, bindings ...engine.Binding) string {
		outputs, err := c.Run(t.Context(), must(engine.Compile(v)), bindings...)
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(must(tensor.As[int64](outputs[0])).RowMajor())
	}
	first := x.Pow(x)
	second := x.Pow(x)
	line := func(v *graph.Value) string {
		_, line := v.Node().Position()
		return fmt.Sprintf(":%d: pow(int64[2,3], int64[2,3]): %v", line, device.ErrNegativePower)
	}
	for _, r := range [][2]string{
		{run(x.Neg(), rows), "[-1 -2 -3 4 -5 -6]"},
		{run(graph.Scalar(7)), "[7]"},
		{run(first, rows), line(first)},
		{run(second, rows), line(second)},
		{run(x), "has no binding"},
		{run(x.DynamicTruncate(x.Sum(), 0), rows), "cannot be exported"},
		{run(graph.Data(must(tensor.Zeros(tensor.Int64, slices.Repeat([]int{1}, 300)...)))), "the limit is 128"},
		{run(graph.Data(must(tensor.Zeros(tensor.Int64, slices.Repeat([]int{1}, 64)...)))), "[0]"},
	} {
		if !strings.Contains(r[0], r[1]) {
			t.Errorf("got %s, want %s", r[0], r[1])
		}
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := c.Run(cancelled, must(engine.Compile(x.Neg())), rows); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %v", err)
	}
	if err := c.Close(); err != nil || !strings.Contains(run(x, rows), "closed") {
		t.Errorf("closing gave %v, and then a run %s", err, run(x, rows))
	}
}

func TestFailuresOfThePluginLeakNothing(t *testing.T) {
	p := must(engine.Compile(graph.Data(tensor.Scalar(1.0)).Add(graph.Data(tensor.Scalar(2.0)))))
	for _, call := range []string{"Client_Compile", "Client_BufferFromHostBuffer", "LoadedExecutable_Execute", "Buffer_ToHostBuffer"} {
		if _, err := openMock(t, pjrt.Options{}, call).Run(t.Context(), p); err == nil || !strings.Contains(err.Error(), "told to fail") {
			t.Errorf("when %s fails: %v", call, err)
		}
	}
}

func TestOpenFails(t *testing.T) {
	options, mock := mockOptions(t, ""), buildMock(t)
	for _, c := range []struct {
		path string
		opts pjrt.Options
		want string
	}{
		{"missing.so", pjrt.Options{}, "no such file"},
		{"doc.go", pjrt.Options{}, "failed to dynamically load"},
		{mock, pjrt.Options{}, "mock: it is required"},
		{mock, pjrt.Options{Plugin: map[string]any{"n": 1}}, "unsupported type int"},
		{mock, pjrt.Options{Plugin: options, Device: 2}, "no device 2"},
		{mock, pjrt.Options{CacheEntries: -1}, "negative"},
	} {
		if _, err := pjrt.Open(c.path, c.opts); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestBuffersStayOnTheDevice(t *testing.T) {
	c, ctx := openMock(t, pjrt.Options{}, ""), t.Context()
	// Each run moves both rows on by one Fibonacci number.
	x, step := graph.SymbolicInput(tensor.Int64, 2), graph.FromRowMajor([]int64{0, 1, 0, 1, 1, 0, 0, 0, 1}, 3, 3)
	p := must(engine.Compile(x.MatMul(step)))
	start := must(c.Upload(ctx, must(tensor.FromRowMajor([]int64{0, 1, 7, 2, 1, 8}, 2, 3))))
	state := start
	for range 10 {
		state = must(c.RunResident(ctx, p, pjrt.Bind(x, state)))[0]
	}
	for b, want := range map[*pjrt.Buffer][]int64{start: {0, 1, 7, 2, 1, 8}, state: {55, 89, 7, 123, 199, 8}} {
		if got := must(tensor.As[int64](must(b.Download(ctx)))).RowMajor(); !slices.Equal(got, want) || b.Spec().String() != "int64[2,3]" {
			t.Errorf("got %v of %v, want %v", got, b.Spec(), want)
		}
	}
	if err := errors.Join(start.Free(), start.Free()); err != nil {
		t.Error(err)
	}
	foreign := must(openMock(t, pjrt.Options{}, "").Upload(ctx, must(state.Download(ctx))))
	for _, b := range []*pjrt.Buffer{nil, {}, start, foreign} {
		if _, err := c.RunResident(ctx, p, pjrt.Bind(x, b)); !errors.Is(err, tensor.ErrDevice) {
			t.Errorf("binding %v gave %v", b, err)
		}
		if _, err := b.Download(ctx); b != foreign && !errors.Is(err, tensor.ErrDevice) {
			t.Errorf("downloading %v gave %v", b, err)
		}
	}
	if _, err := c.Upload(ctx, nil); !errors.Is(err, tensor.ErrNil) {
		t.Errorf("uploading nil gave %v", err)
	}
	_, err := c.RunResident(ctx, p, pjrt.Bind(x, must(c.Upload(ctx, tensor.Scalar(int64(1))))))
	if _, ok := errors.AsType[*engine.RankError](err); !ok {
		t.Errorf("binding a scalar gave %v", err)
	}
	if _, err := c.RunResident(ctx, must(engine.Compile(x.Pow(x.Neg()))), pjrt.Bind(x, state)); !errors.Is(err, device.ErrNegativePower) {
		t.Errorf("a negative power gave %v", err)
	}
}
