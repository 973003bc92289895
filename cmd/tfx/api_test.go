package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite api/cli.txt")

const record = "../../api/cli.txt"

// surface has a line for each command, for each of its flags, and for each exit code.
func surface() []string {
	lines := []string{fmt.Sprint("exit failure ", exitFailure), fmt.Sprint("exit usage ", exitUsage), fmt.Sprint("exit interrupted ", exitInterrupted)}
	root := rootCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range commands(root) {
		lines = append(lines, cmd.CommandPath())
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			line := cmd.CommandPath() + " --" + f.Name
			if f.NoOptDefVal == "" {
				line += " VALUE"
			}
			lines = append(lines, line)
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s is --%s", cmd.CommandPath(), f.Shorthand, f.Name))
			}
		})
	}
	slices.Sort(lines)
	return lines
}

func TestCommandLineIsAsRecorded(t *testing.T) {
	text, err := os.ReadFile(record)
	if err != nil {
		t.Fatal(err)
	}
	recorded, current := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }), surface()
	for _, line := range recorded {
		if !slices.Contains(current, line) && !*update {
			t.Errorf("%q is gone; add an upgrade step to CHANGELOG.md, and then run this test with -update", line)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(record, []byte(strings.Join(current, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range current {
		if !slices.Contains(recorded, line) {
			t.Errorf("%q is new; record it by running this test with -update", line)
		}
	}
}

func TestCommandsHaveExamplesAndTheirFlagsAreDocumented(t *testing.T) {
	var docs string
	for _, page := range []string{"reference/cli", "reference/files", "guides/clusters", "guides/problems"} {
		text, err := os.ReadFile("../../docs/" + page + ".md")
		if err != nil {
			t.Fatal(err)
		}
		docs += string(text)
	}
	for _, cmd := range commands(rootCommand()) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !strings.Contains(docs, "--"+f.Name+" ") && !strings.Contains(docs, "--"+f.Name+"`") {
				t.Errorf("the docs lack %s --%s", cmd.CommandPath(), f.Name)
			}
		})
	}
}
