package operand

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

var archiveMember = regexp.MustCompile(`(?is)^(.*?\.npz)(:(.*))?$`)

func (l *List) archive(path string) (archive *npy.Archive, err error) {
	if archive = l.archives[path]; archive == nil {
		if archive, err = npy.OpenArchive(path); err == nil {
			l.archives[path] = archive
		}
	}
	return archive, err
}

func (l *List) openMember(s *source, path, name string) error {
	archive, err := l.archive(path)
	if err != nil {
		return err
	}
	if name == "" {
		names := archive.Names()
		if len(names) != 1 {
			return fmt.Errorf("%s: name one, as in %s:NAME", contents(path, names), path)
		}
		name = names[0]
	}
	s.load = func() (*tensor.Tensor, error) { return archive.Load(name) }
	s.spec, err = archive.Stat(name)
	return err
}

func contents(path string, names []string) string {
	noun := "arrays"
	if len(names) == 1 {
		noun = "array"
	}
	return fmt.Sprintf("%s holds %d %s (%s)", path, len(names), noun, shorten(strings.Join(names, ", ")))
}

// spread turns a lone archive into an argument for each of its arrays, if several are wanted.
func (l *List) spread(args []string, wanted int) ([]string, error) {
	if len(args) != 1 || wanted < 2 {
		return args, nil
	}
	member := archiveMember.FindStringSubmatch(args[0])
	if member == nil || member[2] != "" {
		return args, nil
	}
	path := args[0]
	archive, err := l.archive(path)
	if err != nil {
		return nil, err
	}
	names := archive.Names()
	advice := fmt.Sprintf("name each in order, as in %[1]s:A %[1]s:B", path)
	if len(names) != wanted {
		return nil, fmt.Errorf("%s, and %d tensors are wanted; %s", contents(path, names), wanted, advice)
	}
	ordered := byNumber(names)
	if ordered == nil {
		return nil, fmt.Errorf("%s, whose names give no order as arr_0, arr_1, ... do; %s", contents(path, names), advice)
	}
	for i, name := range ordered {
		ordered[i] = path + ":" + name
	}
	return ordered, nil
}

// byNumber sorts names that are one stem with numbers that count from 0 or 1, and returns
// nil for any others. The order in the file is no guide, since writers sort by name.
func byNumber(names []string) []string {
	const digits = "0123456789"
	stem, ordered := strings.TrimRight(names[0], digits), make([]string, len(names)+1)
	for _, name := range names {
		number, ok := strings.CutPrefix(name, stem)
		i, err := strconv.ParseUint(number, 10, 31)
		if !ok || err != nil || int(i) >= len(ordered) || ordered[i] != "" {
			return nil
		}
		ordered[i] = name
	}
	switch {
	case ordered[0] == "":
		return ordered[1:]
	case ordered[len(names)] == "":
		return ordered[:len(names)]
	}
	return nil
}
