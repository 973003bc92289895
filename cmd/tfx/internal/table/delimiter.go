package table

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// findDelimiter returns the one that finds the most numbers in the first rows.
func (e excerpt) findDelimiter(o *Options) (byte, error) {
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
	if best == ' ' {
		return spacesInNames(sample, o)
	}
	return best, nil
}

// spacesInNames returns the delimiter of a sample in which spaces find the most numbers.
// They also do if the rows have names such as "run 7", which another delimiter ends.
func spacesInNames(sample [][]byte, o *Options) (byte, error) {
	for _, delimiter := range []byte{'\t', ';', '|', ','} {
		var (
			named, others   int
			spaced, settled bool
			above           []string
			example         string
		)
		for _, line := range sample {
			cells := split(line, delimiter)
			names := slices.IndexFunc(cells, func(cell string) bool { return classify(cell)&numeric != 0 })
			if names > 0 && areValues(cells[names:]) && !slices.ContainsFunc(cells, isSpacedNumbers) {
				if named++; named == 1 {
					example = string(bytes.TrimSpace(line))
					settled = len(above) == len(cells) && classifyAll(above)&numeric == 0 // by a header
					spaced = settled && slices.ContainsFunc(above, isSpacedName)
				}
				spaced = spaced || slices.ContainsFunc(cells[:names], isSpacedName)
				settled = settled || !isNameAndValues(split(line, ' '))
			} else if numberBytes([][]byte{line}, ' ') > 0 {
				others++
			}
			above = cells
		}
		switch {
		case !spaced || named < others || delimiter == ',' && o.decimal == ',':
		case delimiter != ',' || settled:
			return delimiter, nil
		default:
			return 0, fmt.Errorf("%.40q may have a name with a number in it, or a number with a comma in it; give %s or %s",
				example, o.flag("delimiter", "comma"), o.flag("delimiter", "space"))
		}
	}
	return ' ', nil
}

// split returns the cells of one line, or one empty cell if its quotes are broken.
func split(line []byte, delimiter byte) []string {
	if delimiter == ' ' {
		line = bytes.ReplaceAll(line, []byte("\t"), []byte(" "))
	}
	for r, err := range (excerpt{line, 1}).rows(delimiter) {
		if err == nil {
			return r.cells
		}
	}
	return []string{""}
}

func areValues(cells []string) bool {
	return classifyAll(cells)&^(numeric|blank|missing) == 0
}

func isNameAndValues(cells []string) bool { return len(cells) > 1 && areValues(cells[1:]) }

func isSpacedNumbers(cell string) bool {
	words := strings.Fields(cell)
	return len(words) > 1 && classifyAll(words)&^numeric == 0
}

func isSpacedName(cell string) bool {
	words := strings.Fields(cell)
	return len(words) > 1 && classifyAll(words)&label != 0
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
		cells := split(line, delimiter)
		if delimiter == ' ' && isSentence(row{cells: cells}) {
			continue
		}
		for _, cell := range cells {
			// In 1,5 100,2 the space is not between thousands.
			if classify(cell)&(numeric|unit) != 0 && (delimiter != ',' || !spacedDigits.MatchString(cell)) {
				total += len(strings.Map(dropGrouping, cell))
				used = used || len(cells) > 1
			}
		}
	}
	if !used {
		return 0
	}
	return total
}

var spacedDigits = regexp.MustCompile(`\d \d`)

// isSentence reports whether a row that was cut at its spaces starts with two words.
func isSentence(r row) bool {
	return len(r.cells) > 1 && classify(r.cells[0]) == word && classify(r.cells[1]) == word
}
