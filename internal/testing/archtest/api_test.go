package archtest

import (
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite "+record)

const record = "../../../api/go.txt"

// TestAPIIsRecorded makes every change to the exported names show in a review.
func TestAPIIsRecorded(t *testing.T) {
	text, err := os.ReadFile(record)
	if err != nil {
		t.Fatal(err)
	}
	recorded := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		recorded[strings.TrimSpace(line)] = true
	}
	present := map[string]bool{}
	for _, pkg := range publicPackages(t) {
		for _, line := range features(pkg) {
			present[line] = true
		}
	}
	for _, line := range slices.Sorted(maps.Keys(recorded)) {
		if !present[line] && !*update {
			t.Errorf("gone or changed; if the docs showed it, add an upgrade step to CHANGELOG.md, and then run with -update: %s", line)
		}
	}
	for _, line := range slices.Sorted(maps.Keys(present)) {
		if strings.Contains(line, "invalid type") {
			t.Errorf("cannot resolve the types of: %s", line)
		} else if !recorded[line] && !*update {
			t.Errorf("new; record it with -update: %s", line)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(record, []byte(strings.Join(slices.Sorted(maps.Keys(present)), "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

// A user could not write down a type from an internal package, nor read its documentation.
func TestAPIHasNoInternalTypes(t *testing.T) {
	for _, pkg := range publicPackages(t) {
		for _, line := range features(pkg) {
			if strings.Contains(line, "internal/") {
				t.Error(line)
			}
		}
	}
}
