package table

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tfx/tfx/tensor"
)

// Options settle what a table leaves open. The zero value works it all out from the text.
type Options struct {
	// DType is what the numbers will be converted to, if that is known.
	DType tensor.DType
	// Tabs says that the file's name promises tabs, which makes a comma doubtful as a delimiter.
	Tabs bool
	// Scope stands before the value of each flag that a message suggests.
	Scope string

	lines, columns span
	delimiter      byte
	decimal        byte
	comments       byte
	empty          string
}

// span is a range of lines or columns, counted from 1. An end that is 0 was not given.
type span struct{ first, last int }

func (s span) String() string {
	if s.last == 0 {
		return fmt.Sprintf("%d-", s.first)
	}
	return fmt.Sprintf("%d-%d", s.first, s.last)
}

// Flag is a setting of [Options], as the command line has it.
type Flag struct {
	Name, Usage string
	// Values are all that it takes, or the usual ones.
	Values []string
	Set    func(o *Options, value string) error
}

const (
	// oneColumn is the delimiter of a table that has none.
	oneColumn  = 0x1f
	noComments = 0x1f
)

var (
	delimiters   = map[string]byte{"comma": ',', "semicolon": ';', "tab": '\t', "space": ' ', "bar": '|', "none": oneColumn}
	decimals     = map[string]byte{"point": '.', "comma": ','}
	commentMarks = map[string]byte{"hash": '#', "none": noComments}
)

// Flags are the settings that messages refer to.
var Flags = []Flag{
	{"lines", "a table's numbers are on the lines `[FILE=]FIRST-[LAST]`, counted from 1", nil,
		func(o *Options, value string) error { return o.lines.set(value) }},
	{"columns", "a table's numbers are in the columns `[FILE=]FIRST-[LAST]`, counted from 1", nil,
		func(o *Options, value string) error { return o.columns.set(value) }},
	{"delimiter", "a table's cells are separated by `[FILE=]NAME`: comma, semicolon, tab, space, bar or none", names(delimiters),
		func(o *Options, value string) error { return choose(&o.delimiter, delimiters, value) }},
	{"decimal", "a table's decimal mark is `[FILE=]NAME`: point or comma", names(decimals),
		func(o *Options, value string) error { return choose(&o.decimal, decimals, value) }},
	{"comments", "a table's comments start with `[FILE=]NAME`: hash, which is every # and a % that starts a line, or none", names(commentMarks),
		func(o *Options, value string) error { return choose(&o.comments, commentMarks, value) }},
	{"empty", "a table's empty cells stand for `[FILE=]NUMBER`, such as 0 or nan", []string{"0", "nan"},
		func(o *Options, value string) error {
			if _, err := parseNumber(value, '.'); err != nil {
				return errors.New("want a number, such as 0 or nan")
			}
			o.empty = value
			return nil
		}},
}

func names(choices map[string]byte) []string { return slices.Sorted(maps.Keys(choices)) }

func choose(setting *byte, choices map[string]byte, value string) error {
	for name, char := range choices {
		if value == name || value == string(char) {
			*setting = char
			return nil
		}
	}
	return fmt.Errorf("want one of %s", strings.Join(names(choices), ", "))
}

func (s *span) set(text string) (err error) {
	first, last, isRange := strings.Cut(text, "-")
	*s = span{}
	if s.first, err = strconv.Atoi(first); err == nil && last != "" {
		s.last, err = strconv.Atoi(last)
	}
	// A lone number might be a count of lines to skip, or the one line to read.
	if err != nil || !isRange || s.first < 1 || last != "" && s.last < s.first {
		return errors.New("want a range that counts from 1, such as 2-, 2-10 or 3-3")
	}
	return nil
}

// flag spells a setting for a message.
func (o *Options) flag(name string, value any) string {
	return fmt.Sprintf("--%s %s%v", name, o.Scope, value)
}

func (o *Options) fromLine(n int) string   { return o.flag("lines", span{n, o.lines.last}) }
func (o *Options) fromColumn(n int) string { return o.flag("columns", span{n, o.columns.last}) }
