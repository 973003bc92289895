package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// addressSpace returns the KiB that tfx has mapped by the time that it reads a file.
func addressSpace(t *testing.T, dir string) int {
	pipe := filepath.Join(dir, "pipe")
	// Opening the pipe waits for tfx to open it.
	out, err := exec.Command("sh", "-c", `mkfifo "$0"; tfx einsum i "$0" >/dev/null & { grep VmSize /proc/$!/status; echo 1 >&3; } 3>"$0"; wait`, pipe).Output()
	words := strings.Fields(string(out))
	if err != nil || len(words) != 3 {
		t.Fatalf("got %q, %v", out, err)
	}
	size, err := strconv.Atoi(words[1])
	if err != nil {
		t.Fatal(err)
	}
	return size
}

func TestLargeFilesUnderALimitGiveAnError(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes over 100 MiB")
	}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"table.csv":    strings.Repeat("0.123456,0.654321\n", 6_000_000),
		"network.json": `{"inputs": [` + strings.Repeat(`[1,2,3],`, 900_000) + `[]], "output": [], "size_dict": {"1": 2, "2": 2, "3": 2}}`,
		"path.json":    "[" + strings.Repeat("[0,1],", 4_000_000) + "[0,1]]",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	base := addressSpace(t, dir)
	for _, line := range []string{"tfx einsum ij table.csv", "cat table.csv | tfx einsum ij -", "tfx path network.json", "tfx path i,i 2 2 --path path.json", "tfx path mps:100000"} {
		// With less, the runtime itself may fail to start, as it maps 64 MiB at a time.
		for _, spare := range []int{180 << 10, 220 << 10} {
			cmd := exec.Command("sh", "-c", fmt.Sprintf("ulimit -v %d; %s", base+spare, line))
			cmd.Dir = dir
			out, _ := cmd.CombinedOutput()
			if code := cmd.ProcessState.ExitCode(); code != 0 && (code != 1 || !strings.Contains(string(out), "not enough memory")) {
				t.Errorf("%s, with %d MiB to spare: status %d, %.200s", line, spare>>10, code, out)
			}
		}
	}
}
