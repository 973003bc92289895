package doctest

import (
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// readSources returns the module's Go files by path. Reading them also tells go test
// that its cached result is stale when the command that the scripts run has changed.
func readSources(t *testing.T) map[string]string {
	sources, files := map[string]string{}, os.DirFS(root)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._")):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go"):
			source, err := fs.ReadFile(files, name)
			sources[name] = string(source)
			return err
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return sources
}

func examplesIn(t *testing.T, name, source string) []*doc.Example {
	if !strings.HasSuffix(name, "_test.go") || !strings.Contains(source, "func Example") {
		return nil
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	return doc.Examples(file)
}

// errorChecks are the statements that a page may leave out.
var errorChecks = regexp.MustCompile(`(?m)^(check\(err\)|if err != nil \{\nlog\.Fatal\(err\)\n\})\n`)

// normal returns code without its layout and its checks of errors, between line breaks.
func normal(code string) string {
	var lines strings.Builder
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			lines.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return "\n" + errorChecks.ReplaceAllString(lines.String(), "")
}

func standsIn(texts []string, snippet string) bool {
	snippet = normal(snippet)
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, snippet) })
}

func TestGoBlocksStandInExamples(t *testing.T) {
	var code, outputs []string
	for name, source := range readSources(t) {
		examples := examplesIn(t, name, source)
		if len(examples) > 0 || strings.HasPrefix(name, "examples/") {
			code = append(code, normal(source))
		}
		for _, example := range examples {
			outputs = append(outputs, normal(example.Output))
		}
	}
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			if b.kind() == goCode && !standsIn(code, b.text) {
				t.Errorf("%s: no file of Example functions, and no program under examples, has these lines:\n%s", b.place, b.text)
			}
			if b.kind() == goOutput && !standsIn(outputs, b.text) {
				t.Errorf("%s: no Example function has this output:\n%s", b.place, b.text)
			}
		}
	}
}

func TestOnlyLayoutAndErrorChecksMayDiffer(t *testing.T) {
	code := []string{normal("\ta, err := f() // 12\n\tcheck(err)\n\n\tif err != nil {\n\t\tlog.Fatal(err)\n\t}\n\tg(a)\n\th(a)\n")}
	for snippet, want := range map[string]bool{
		"a, err := f()    // 12\ng(a)": true,
		"a, err := f() // 1\ng(a)":     false,
		"a, err := f() // 12\nh(a)":    false,
		"err := f() // 12":             false,
	} {
		if standsIn(code, snippet) != want {
			t.Errorf("%q: want %v", snippet, want)
		}
	}
}

func TestPublicPackagesHaveExamples(t *testing.T) {
	private := regexp.MustCompile(`(^|/)(internal|cmd|examples|bench)/`)
	public, shown := map[string]bool{}, map[string]bool{}
	for name, source := range readSources(t) {
		folder := path.Dir(name)
		if !private.MatchString(name) && !strings.HasSuffix(name, "_test.go") {
			public[folder] = true
		}
		shown[folder] = shown[folder] || slices.ContainsFunc(examplesIn(t, name, source), func(e *doc.Example) bool {
			// These two need a launcher and a plugin, so their examples are only compiled.
			return e.Output != "" || folder == "network/mpi" || folder == "graph/stablehlo/pjrt"
		})
	}
	for folder := range public {
		if !shown[folder] {
			t.Errorf("%s has no Example function with an output", folder)
		}
	}
}
