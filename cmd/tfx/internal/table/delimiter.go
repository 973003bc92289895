package table

import (
	"bytes"
	"regexp"
	"strings"
)

// findDelimiter returns the one that finds the most numbers in the first rows.
func (e excerpt) findDelimiter(o *Options) byte {
	sample := e.sample()
	// The earlier wins a tie, as in 1,5.
	candidates := []byte{'\t', ';', '|', ',', ' ', oneColumn}
	if o.decimal == ',' {
		candidates = []byte{'\t', ';', '|', oneColumn, ' ', ','}
	}
	best, most := byte(oneColumn), 0
	for _, delimiter := range candidates {
		if n := numberBytes(sample, delimiter); n > most {
			best, most = delimiter, n
		}
	}
	return best
}

// sample returns the starts of the first lines that are not blank, since a header may be long.
func (e excerpt) sample() (lines [][]byte) {
	const mostLines, lineBytes, allBytes = maxHeading + 100, 1 << 10, 1 << 17
	var total int
	for line := range bytes.Lines(e.text) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if len(line) > lineBytes {
			// Half a pair of quotes would spoil the line.
			if line = line[:lineBytes]; bytes.Count(line, []byte(`"`))%2 == 1 {
				line = line[:bytes.LastIndexByte(line, '"')]
			}
		}
		if lines, total = append(lines, line), total+len(line); len(lines) == mostLines || total > allBytes {
			break
		}
	}
	return lines
}

// numberBytes returns how much of the sample is numbers, counting their digits alone so
// that a comma weighs the same inside a number and between two. It is 0 if the delimiter
// divides no line that has a number.
func numberBytes(sample [][]byte, delimiter byte) (total int) {
	used := delimiter == oneColumn
	// Line by line, so that a stray quote spoils only one.
	for _, line := range sample {
		if delimiter == ' ' {
			line = bytes.ReplaceAll(withoutNames(line), []byte("\t"), []byte(" "))
		}
		for r, err := range (excerpt{line, 1}).rows(delimiter) {
			if err != nil || delimiter == ' ' && isSentence(r) {
				break
			}
			for _, cell := range r.cells {
				// In 1,5 100,2 the space is not between thousands.
				if classify(cell)&(numeric|unit) != 0 && (delimiter != ',' || !spacedDigits.MatchString(cell)) {
					total += len(strings.Map(dropGrouping, cell))
					used = used || len(r.cells) > 1
				}
			}
		}
	}
	if !used {
		return 0
	}
	return total
}

// withoutNames leaves out the cells before a tab that start with a word: the 7 of
// "run 7" is part of a name there.
func withoutNames(line []byte) []byte {
	for {
		cell, rest, found := bytes.Cut(line, []byte("\t"))
		if words := bytes.Fields(cell); !found || len(words) > 0 && classify(string(words[0]))&(numeric|unit) != 0 {
			return line
		}
		line = rest
	}
}

var spacedDigits = regexp.MustCompile(`\d \d`)

// isSentence reports whether a row that was cut at its spaces starts with two words.
func isSentence(r row) bool {
	return len(r.cells) > 1 && classify(r.cells[0]) == word && classify(r.cells[1]) == word
}
