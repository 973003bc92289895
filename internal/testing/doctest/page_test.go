// Package doctest checks the README and the pages under docs: their links, the names
// that they mention, and every block of code. docs/reference/development.md says how to write a block.
package doctest

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	table "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

const root = "../../.."

type page struct {
	path    string
	blocks  []block
	links   []string
	spans   []string // the code within sentences and tables
	anchors map[string]bool
}

type block struct {
	place    string // file and line
	language string
	argument string // what follows the language after the fence
	text     string
}

func readPages(t *testing.T) []page {
	var paths []string
	err := filepath.WalkDir(root+"/docs", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no docs: %v", err)
	}
	var pages []page
	for _, path := range append(paths, root+"/README.md") {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, parsePage(path, source))
	}
	return pages
}

func parsePage(path string, source []byte) page {
	p := page{path: path, anchors: map[string]bool{}}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Text:
			if node.Parent().Kind() == ast.KindCodeSpan && !isInForeignColumn(node, source) {
				p.spans = append(p.spans, string(node.Value(source)))
			}
		case *ast.Heading:
			p.addAnchor(string(node.Lines().Value(source)))
		case *ast.CodeBlock, *ast.FencedCodeBlock, *ast.HTMLBlock:
			b := block{place: path, text: string(node.Lines().Value(source))}
			if node.Lines().Len() > 0 {
				b.place = fmt.Sprintf("%s:%d", path, 1+bytes.Count(source[:node.Lines().At(0).Start], []byte("\n")))
			}
			if fenced, ok := node.(*ast.FencedCodeBlock); ok && fenced.Info != nil {
				b.language, b.argument, _ = strings.Cut(string(fenced.Info.Value(source)), " ")
			}
			p.blocks = append(p.blocks, b)
		}
		return ast.WalkContinue, nil
	})
	return p
}

// isInForeignColumn reports whether a node is in a table, under the name of another library.
func isInForeignColumn(node ast.Node, source []byte) bool {
	for node != nil && node.Kind() != table.KindTableCell {
		node = node.Parent()
	}
	if node == nil {
		return false
	}
	heading := node.Parent().Parent().FirstChild().FirstChild()
	for cell := node.PreviousSibling(); cell != nil; cell = cell.PreviousSibling() {
		heading = heading.NextSibling()
	}
	return slices.Contains([]string{"ITensor", "TeNPy", "NumPy", "PyTorch", "JAX"}, string(heading.Lines().Value(source)))
}

func TestOnlyForeignColumnsAreSkipped(t *testing.T) {
	p := parsePage("a.md", []byte("`A`\n\n| To | TeNPy | tfx |\n|---|---|---|\n| `B` | `C` | `D` |\n"))
	if !slices.Equal(p.spans, []string{"A", "B", "D"}) {
		t.Errorf("got %q", p.spans)
	}
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// addAnchor names a heading as GitHub does.
func (p *page) addAnchor(heading string) {
	name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := name
	for i := 1; p.anchors[anchor]; i++ {
		anchor = fmt.Sprint(name, "-", i)
	}
	p.anchors[anchor] = true
}

// name is that of the page's script and subtest. It does not depend on the page's folder.
func (p page) name() string {
	if folder := filepath.Dir(p.path); p.isIndex() && folder != filepath.Clean(root) {
		return filepath.Base(folder)
	}
	return strings.TrimSuffix(filepath.Base(p.path), ".md")
}

func (p page) isIndex() bool { return filepath.Base(p.path) == "README.md" }

type kind int

const (
	unchecked kind = iota
	goCode
	goOutput
	synopsis
	commands
	file
	python // which python/tests/test_docs.py runs
)

func (b block) kind() kind {
	switch {
	case strings.TrimSpace(b.text) == "":
		return unchecked
	case strings.Contains(b.argument, "."):
		return file
	}
	return map[[2]string]kind{
		{"go", ""}:        goCode,
		{"text", ""}:      goOutput,
		{"text", "usage"}: synopsis,
		{"sh", ""}:        commands,
		{"sh", "dry"}:     commands,
		{"console", ""}:   commands,
		{"python", ""}:    python,
	}[[2]string{b.language, b.argument}]
}

func TestEveryBlockHasACheck(t *testing.T) {
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			if b.kind() == unchecked {
				t.Errorf("%s: nothing checks this block; docs/reference/development.md lists the fences that are checked", b.place)
			}
		}
	}
}

func TestUnknownBlocksAreFound(t *testing.T) {
	for _, source := range []string{"    tfx\n", "```\ntfx\n```\n", "- a\n\n  ~~~json\n  {}\n  ~~~\n", "> ```go skip\n> x\n> ```\n", "<pre>\ntfx\n</pre>\n"} {
		if p := parsePage("a.md", []byte(source)); len(p.blocks) != 1 || p.blocks[0].kind() != unchecked {
			t.Errorf("%q gave %+v", source, p.blocks)
		}
	}
}
