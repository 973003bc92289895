package doctest

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestCommands runs each page's commands in a folder of their own, by the script
// testdata/PAGE.txtar if there is one. In it, "blocks" runs them in the page's order.
func TestCommands(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	bin := t.TempDir()
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", bin, root+"/cmd/tfx").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	checkout, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range readPages(t) {
		script := "testdata/" + p.name() + ".txtar"
		if _, err := os.Stat(script); errors.Is(err, fs.ErrNotExist) {
			script = "testdata/default.txtar"
		}
		t.Run(p.name(), func(t *testing.T) {
			p.checkScript(t, script)
			testscript.Run(t, testscript.Params{
				Files: []string{script},
				Setup: func(env *testscript.Env) error {
					env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
					env.Setenv("ROOT", checkout)
					env.Setenv("PYTHON", os.Getenv("TFX_JAX_PYTHON"))
					return p.writeFiles(env.WorkDir)
				},
				Condition: func(name string) (bool, error) {
					if name != "python" {
						return false, errors.New("unknown condition")
					}
					return os.Getenv("TFX_JAX_PYTHON") != "", nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){"blocks": p.runBlocks},
			})
		})
	}
}

// checkScript requires that the script runs the page's blocks, and that each file which
// the page shows is used by it or by a command.
func (p page) checkScript(t *testing.T, script string) {
	text, err := os.ReadFile(script)
	if err != nil {
		t.Fatal(err)
	}
	users := regexp.MustCompile(`(?m)^#.*`).ReplaceAllString(string(text), "")
	if !slices.Contains(strings.Split(users, "\n"), "blocks") {
		t.Errorf("%s lacks the line \"blocks\"", script)
	}
	for _, b := range p.blocks {
		if b.kind() == commands && b.argument != "dry" {
			users += b.text
		}
	}
	for _, b := range p.blocks {
		if b.kind() == file && !strings.Contains(users, b.argument) {
			t.Errorf("%s: neither a command nor %s uses %s", b.place, script, b.argument)
		}
	}
}

func (p page) writeFiles(folder string) error {
	for _, b := range p.blocks {
		if b.kind() == file {
			if err := os.WriteFile(filepath.Join(folder, b.argument), []byte(b.text), 0o666); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p page) runBlocks(ts *testscript.TestScript, _ bool, _ []string) {
	for _, b := range p.blocks {
		switch {
		case b.kind() == synopsis:
			checkSynopsis(ts, b)
		case b.kind() == commands && b.language == "console":
			runSession(ts, b)
		case b.kind() == commands:
			ts.Setenv("DRY", b.argument)
			if out, err := shell(ts, "set -e\n"+b.text); err != nil {
				ts.Fatalf("%s: %v\n%s", b.place, err, out)
			}
			ts.Setenv("DRY", "")
		}
	}
}

// shell returns what the commands write, to standard output and error.
func shell(ts *testscript.TestScript, commands string) (string, error) {
	err := ts.Exec("sh", "-c", `exec 2>&1; . "$ROOT/internal/testing/doctest/testdata/stubs.sh"`+"\n"+commands)
	return ts.ReadFile("stdout"), err
}

var subcommand = regexp.MustCompile(`^tfx( [a-z]+\b)*`)

func checkSynopsis(ts *testscript.TestScript, b block) {
	for line := range strings.Lines(b.text) {
		help, err := shell(ts, subcommand.FindString(line)+" --help")
		// Cobra adds [flags] to a line that lacks it.
		if err != nil || !standsIn([]string{normal(help), normal(strings.ReplaceAll(help, " [flags]\n", "\n"))}, line) {
			ts.Fatalf("%s: the help lacks %q:\n%s", b.place, line, help)
		}
	}
}

var (
	prompt   = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n`)
	duration = regexp.MustCompile(`\b[\d.]+ (ns|µs|ms|s)\b`)
)

// runSession runs each command after a "$ ", and compares what it writes with the lines
// that follow, except for times. A command may fail only if it is shown with a message.
func runSession(ts *testscript.TestScript, b block) {
	shown := prompt.Split(b.text, -1)
	if shown[0] != "" {
		ts.Fatalf("%s: a session must start with \"$ \"", b.place)
	}
	for i, command := range prompt.FindAllStringSubmatch(b.text, -1) {
		got, err := shell(ts, command[1])
		want := shown[i+1]
		if err != nil && !strings.Contains(want, "tfx: ") || timeless(got) != timeless(want) {
			ts.Fatalf("%s: %s ended with %v and wrote\n%s\nbut the page shows\n%s", b.place, command[1], err, got, want)
		}
	}
}

func timeless(output string) string { return normal(duration.ReplaceAllString(output, "TIME")) }
