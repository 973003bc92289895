package bench

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// repeated is the text of a file. It is written a piece at a time, since a child's peak
// memory starts at its parent's.
type repeated struct {
	head, piece string
	count       int
	tail        string
}

func (r repeated) write(path string) {
	file := must(os.Create(path))
	w := bufio.NewWriter(file)
	must(w.WriteString(r.head))
	for range r.count {
		must(w.WriteString(r.piece))
	}
	must(w.WriteString(r.tail))
	must(0, w.Flush())
	must(0, file.Close())
}

// BenchmarkRefusal times tfx on input that is past a limit, and reports its peak memory.
// The arguments may name the file "in", which is also the standard input.
func BenchmarkRefusal(b *testing.B) {
	const plan = `{"format":"tfx plan","version":1,"operands":1,"labels":[`
	tfx := buildCommand(b)
	for _, c := range []struct {
		name, args, message string
		in                  repeated
	}{
		{"table", "einsum ij in", "256 MiB", repeated{"", "1,2,3,4\n", 1<<25 + 1, ""}},
		{"endless table", "einsum ij /dev/zero", "256 MiB", repeated{}},
		{"row", "einsum ij -", "cells", repeated{"", "1,", 1 << 26, "1\n"}},
		{"last row", "einsum ij in", "cells", repeated{"", "1,2,3,4\n", 1 << 24, strings.Repeat("1,", 1<<22)}},
		{"heading", "einsum ij in", "--lines", repeated{"", "title\n", 1 << 25, "1\n"}},
		{"literal", "einsum ... " + strings.Repeat("[", 1e5), "nested", repeated{}},
		{"npy header", "einsum i in", "header", repeated{"\x93NUMPY\x02\x00\x00\x00\x00\x10", " ", 1 << 28, ""}},
		{"network bytes", "path -", "64 MiB", repeated{"{", " ", 255 << 20, "}"}},
		{"network labels", "path -", "labels", repeated{`{"inputs":[[`, "1,", 1 << 22, `1]],"output":[],"size_dict":{"1":2}}`}},
		{"network letters", "path -", "axes", repeated{`{"inputs":["`, "i", 63 << 20, `"],"output":[],"size_dict":{"i":2}}`}},
		{"network nesting", "path -", "depth", repeated{`{"other":`, "[", 1 << 19, ""}},
		{"network tensors", "path -", "tensors", repeated{`{"inputs":[`, `"i",`, 1 << 20, `"i"],"output":[],"size_dict":{"i":2}}`}},
		{"network lists", "path -", "tensors", repeated{`{"inputs":[`, `[1,2,3],`, 11e5, `[]],"output":[],"size_dict":{}}`}},
		{"generator", "path lattice:9999x9999x9999", "axes", repeated{}},
		{"plan", "path i 2 --plan in", "commas", repeated{plan, "{},", 1 << 26, "{}]}"}},
		{"result", "einsum i->" + strings.Repeat("i", 50) + " [1,2]", "memory", repeated{}},
		{"exact search", "path lattice:100x100 --optimize optimal", "64", repeated{}},
	} {
		b.Run(c.name, func(b *testing.B) {
			in, peak := filepath.Join(b.TempDir(), "in"), int64(0)
			c.in.write(in)
			for b.Loop() {
				cmd, stdin := exec.Command(tfx, strings.Fields(c.args)...), must(os.Open(in))
				cmd.Dir, cmd.Stdin = filepath.Dir(in), stdin
				out, err := cmd.CombinedOutput()
				if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), c.message) {
					b.Fatalf("got %.300s and %v, want a refusal with %q", out, err, c.message)
				}
				must(0, stdin.Close())
				peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
			b.ReportMetric(float64(peak)/1024, "peak-MiB")
		})
	}
}
