package stablehlo_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"

	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/graph/stablehlo"
	"github.com/tfx/tfx/graph/stablehlo/internal/suite"
	"github.com/tfx/tfx/tensor"
)

var random = flag.Int("random", 15, "the number of random programs of each kind that XLA runs")

func TestXLAAgreesWithTheEngine(t *testing.T) {
	// XLA compiles a small module on one core.
	idle := make(chan xla, min(runtime.GOMAXPROCS(0), 4))
	for range cap(idle) {
		idle <- startXLA(t)
	}
	for _, c := range suite.All(*random) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			x := <-idle
			defer func() { idle <- x }()
			c.Check(t, x.run)
		})
	}
}

// xla is a client of testdata/xla_server.py.
type xla struct {
	requests io.Writer
	replies  *bufio.Reader
}

func startXLA(t *testing.T) xla {
	cmd := exec.CommandContext(t.Context(), suite.Python(t), "-B", "testdata/xla_server.py")
	cmd.Stderr = os.Stderr
	x := xla{must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return x
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// bufferTypes has the PJRT_Buffer_Type of each of suite.DTypes.
var bufferTypes = []int{1, 4, 5, 11, 12, 14, 15}

// run exports a program all of whose placeholders are bound, and runs the module.
func (x xla) run(ctx context.Context, p *engine.Program, bindings ...engine.Binding) ([]*tensor.Tensor, error) {
	m, err := stablehlo.Export(ctx, p, bindings...)
	if err != nil {
		return nil, err
	}
	x.send(1, len(m.Text))
	must(io.WriteString(x.requests, m.Text))
	if message := x.bytes(); len(message) > 0 {
		return nil, errors.New(string(message))
	}
	id, _ := x.number(), x.number()
	x.send(2, id, len(bindings))
	for _, b := range bindings {
		x.sendTensor(b.Tensor)
	}
	if message := x.bytes(); len(message) > 0 {
		return nil, errors.New(string(message))
	}
	results := make([]*tensor.Tensor, x.number())
	for i := range results {
		results[i] = x.tensor()
	}
	if len(m.Failures) == 0 {
		return results, nil
	}
	last := len(results) - 1
	if status := must(results[last].At()).(int32); status != 0 {
		return nil, m.Failures[status-1]
	}
	return results[:last], nil
}

func (x xla) send(numbers ...int) {
	for _, n := range numbers {
		must(x.requests.Write(binary.LittleEndian.AppendUint64(nil, uint64(n))))
	}
}

func (x xla) sendTensor(t *tensor.Tensor) {
	axes := make([]int, t.Rank())
	for i := range axes {
		axes[i] = t.Rank() - 1 - i
	}
	var raw []byte
	for element := range must(t.Transpose(axes...)).Values() {
		raw = must(binary.Append(raw, binary.LittleEndian, element))
	}
	x.send(slices.Concat([]int{bufferTypes[slices.Index(suite.DTypes, t.DType())], t.Rank()}, t.Shape(), []int{len(raw)})...)
	must(x.requests.Write(raw))
}

func (x xla) read(n int) []byte {
	raw := make([]byte, n)
	must(io.ReadFull(x.replies, raw))
	return raw
}

func (x xla) number() int { return int(binary.LittleEndian.Uint64(x.read(8))) }

func (x xla) bytes() []byte { return x.read(x.number()) }

func (x xla) tensor() *tensor.Tensor {
	decoders := []func([]byte, []int) *tensor.Tensor{decode[bool], decode[int32], decode[int64], decode[float32], decode[float64], decode[complex64], decode[complex128]}
	decoder, shape := decoders[slices.Index(bufferTypes, x.number())], make([]int, x.number())
	for i := range shape {
		shape[i] = x.number()
	}
	return decoder(x.bytes(), shape)
}

func decode[T tensor.Element](raw []byte, shape []int) *tensor.Tensor {
	elements := make([]T, len(raw)/binary.Size(new(T)))
	return must(tensor.FromRowMajor(must(elements, binary.Read(bytes.NewReader(raw), binary.LittleEndian, elements)), shape...))
}
