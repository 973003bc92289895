package archtest

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"
)

// list returns the fields of each line that go list prints.
func list(t *testing.T, args ...string) (lines [][]string) {
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %q gave %q, %v", args, out, err)
	}
	for line := range strings.Lines(string(out)) {
		lines = append(lines, strings.Split(strings.TrimSpace(line), "\t"))
	}
	return lines
}

// publicPackages checks the declarations of each package that users can import, with
// those behind build tags.
func publicPackages(t *testing.T) (packages []*types.Package) {
	sources := map[string][]string{}
	args := []string{"-e", "-deps", "-export", "-f", "{{.ImportPath}}\t{{.Export}}"}
	const format = "{{.ImportPath}}\t{{.Name}}{{range .GoFiles}}\t{{$.Dir}}/{{.}}{{end}}"
	for _, fields := range list(t, "-find", "-tags", "pjrt,gorgonia", "-f", format, module+"...") {
		if fields[1] != "main" && !strings.Contains(fields[0], "/internal/") {
			sources[fields[0]], args = fields[2:], append(args, fields[0])
		}
	}
	compiled := map[string]string{}
	for _, fields := range list(t, args...) {
		compiled[fields[0]] = fields[len(fields)-1]
	}
	fset := token.NewFileSet()
	gc := importer.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for name, paths := range sources {
		var files []*ast.File
		for _, path := range paths {
			file, err := parser.ParseFile(fset, path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, file)
		}
		// An error that matters leaves an "invalid type" in the features.
		config := types.Config{Importer: cgoStubs{gc, files}, IgnoreFuncBodies: true, Error: func(error) {}}
		pkg, _ := config.Check(name, fset, files, nil)
		packages = append(packages, pkg)
	}
	return packages
}

// cgoStubs imports a package that needs cgo as the names that files take from it.
type cgoStubs struct {
	types.Importer
	files []*ast.File
}

func (s cgoStubs) Import(name string) (*types.Package, error) {
	if pkg, err := s.Importer.Import(name); err == nil {
		return pkg, nil
	}
	pkg := types.NewPackage(name, path.Base(name))
	for _, file := range s.files {
		for node := range ast.Preorder(file) {
			if selector, ok := node.(*ast.SelectorExpr); ok && types.ExprString(selector.X) == pkg.Name() {
				pkg.Scope().Insert(types.NewNamed(types.NewTypeName(token.NoPos, pkg, selector.Sel.Name, nil), types.Typ[types.Int], nil).Obj())
			}
		}
	}
	pkg.MarkComplete()
	return pkg, nil
}

func checkSource(t *testing.T, declarations string) *types.Package {
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "", "package p;"+declarations, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := (&types.Config{IgnoreFuncBodies: true, Error: func(error) {}}).Check("p", fset, []*ast.File{file}, nil)
	if pkg.Scope().Len() == 0 {
		t.Fatal(err)
	}
	return pkg
}
