package table

import (
	"fmt"
	"slices"
	"strings"
)

const (
	sampleLines = maxHeading + 100
	sampleWidth = 1 << 10
)

// findDelimiter returns the one that sets numbers apart in the most of the first lines.
func (o *Options) findDelimiter(text string) (byte, error) {
	var (
		votes       = map[byte]int{}
		doubtful    string // a line such as A 1,5
		settled     bool   // that commas are delimiters
		above, seen int
	)
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line[:min(len(line), sampleWidth)], " # ")
		if line = strings.Trim(line, " \r\n"); line == "" || o.comments != noComments && strings.ContainsAny(line[:1], "#%") {
			continue
		}
		delimiter, sure := o.delimiterOf(line)
		votes[delimiter]++
		width := len(syntax{',', o.comments}.split(line))
		if !sure && doubtful == "" {
			doubtful, settled = line, settled || width == above // as under a header
		}
		settled, above = settled || sure && delimiter == ',', width
		if seen++; seen == sampleLines {
			break
		}
	}
	best := byte(' ')
	for _, delimiter := range []byte{oneColumn, ',', '|', ';', '\t'} {
		if votes[delimiter] >= max(votes[best], 1) {
			best = delimiter
		}
	}
	if best == ',' && !settled {
		return 0, fmt.Errorf("%.40q may have a name with a number in it, or a number with a comma in it; give %s or %s",
			doubtful, o.flag("delimiter", "comma"), o.flag("delimiter", "space"))
	}
	return best, nil
}

// delimiterOf returns what sets a number apart in a line, or 0 if nothing does.
func (o *Options) delimiterOf(line string) (delimiter byte, sure bool) {
	cells := func(delimiter byte) []string { return syntax{delimiter, o.comments}.split(line) }
	divides := func(delimiter byte) bool { c := cells(delimiter); return len(c) > 1 && classifyAll(c)&numeric != 0 }
	spaced := cells(' ')
	onlyValues := divides(' ') && classifyAll(spaced)&^values == 0
	for _, delimiter := range []byte{'\t', ';', '|'} {
		if divides(delimiter) && (!onlyValues || classifyAll(cells(delimiter))&^values == 0) {
			return delimiter, true
		}
	}
	switch {
	case o.decimal == ',' && isNumber(line, ','):
		return oneColumn, true
	case !onlyValues && divides(',') && (o.decimal != ',' || strings.Contains(line, `,"`) || strings.Contains(line, `",`)):
		bare := func(cell string) bool { return strings.Contains(cell, ",") && classify(cell)&numeric == 0 }
		return ',', !divides(' ') || slices.ContainsFunc(spaced, bare)
	case divides(' '):
		return ' ', true
	}
	return 0, true
}
