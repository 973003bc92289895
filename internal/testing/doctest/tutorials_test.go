package doctest

import (
	"os"
	"path/filepath"
	"testing"
)

// TestTutorialsAreWholePrograms requires that a tutorial's blocks of Go, pasted one after another, are
// its program under examples/tutorials, and that its blocks of text are all that the program prints.
func TestTutorialsAreWholePrograms(t *testing.T) {
	programs, err := filepath.Glob(root + "/examples/tutorials/*")
	if err != nil || len(programs) == 0 {
		t.Fatalf("found no programs: %v", err)
	}
	read := func(path string) []byte {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for _, folder := range programs {
		path := root + "/docs/tutorials/" + filepath.Base(folder) + ".md"
		shown := map[kind]string{}
		for _, b := range parsePage(path, read(path)).blocks {
			shown[b.kind()] += b.text
		}
		if normal(shown[goCode]) != normal(string(read(folder+"/main.go"))) {
			t.Errorf("%s does not show all of %s/main.go, in order", path, folder)
		}
		examples := examplesIn(t, "main_test.go", string(read(folder+"/main_test.go")))
		if len(examples) != 1 || normal(shown[goOutput]) != normal(examples[0].Output) {
			t.Errorf("%s does not show all the output in %s/main_test.go, in order", path, folder)
		}
	}
}
