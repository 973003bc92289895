package doctest

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"
)

func TestLinksResolve(t *testing.T) {
	pages := readPages(t)
	anchors := map[string]map[string]bool{}
	for _, p := range pages {
		anchors[filepath.Clean(p.path)] = p.anchors
	}
	for _, p := range pages {
		for _, link := range p.links {
			address, err := url.Parse(link)
			if err != nil {
				t.Fatal(err)
			}
			if address.IsAbs() {
				continue
			}
			target := filepath.Clean(p.path)
			if address.Path != "" {
				target = filepath.Join(filepath.Dir(target), address.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %s: no such file", p.path, link)
			} else if address.Fragment != "" && !anchors[target][address.Fragment] {
				t.Errorf("%s: %s: no such heading", p.path, link)
			}
		}
	}
}

func TestEveryPageIsInAnIndex(t *testing.T) {
	pages, listed := readPages(t), map[string]bool{}
	for _, p := range pages {
		if p.isIndex() {
			for _, link := range p.links {
				listed[filepath.Join(filepath.Dir(p.path), link)] = true
			}
		}
	}
	for _, p := range pages {
		if !p.isIndex() && !listed[filepath.Clean(p.path)] {
			t.Errorf("no README.md links to %s", p.path)
		}
	}
}
