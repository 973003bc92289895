package table

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// kind is what a cell holds. Kinds are bits, so that one value can describe a row or a column.
type kind uint8

const (
	gap      kind = 1 << iota // an empty cell, NA, and the like
	whole                     // digits alone, as numbered rows and columns have
	fraction                  // any other number
	word
	date
	junk // what starts as a number does, but is none: 5%, $5, 1O

	numeric = whole | fraction
	label   = word | date
	values  = numeric | gap
)

// maxNumber is more bytes than any program writes for one.
const maxNumber = 1 << 10

var (
	missingCell = regexp.MustCompile(`(?i)^(na|n/a|#n/a|<na>|nat|null|none|nil|missing|[-–—?.]|--)$`)
	// A spreadsheet's errors are in capitals, in any language.
	errorCell = regexp.MustCompile(`^(#[^\p{Ll}\s\d.+-][^\p{Ll}\s]+|Err:\d+)$`)
	wordCell  = regexp.MustCompile(`^\D*\pL`)
	dateCell  = regexp.MustCompile(`^(\d{4}-\d\d(-\d\d)?|\d{4}-?[QW]\d\d?|\d{4}[/.]\d\d?[/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d\d?[- ]\pL{3,9}[- ]\d{2,4}|\d\d?:\d\d)([ T:][\d:.+\- APMZ]*)?$`)
)

func classify(cell string) kind {
	switch {
	case cell == "":
		return gap
	case len(cell) > maxNumber:
		return junk
	case isDigits(cell):
		return whole
	case cell == "i" || cell == "j":
		return word // or the imaginary unit, if it is among numbers
	case isNumber(cell, '.') || isNumber(cell, ','):
		return fraction
	case missingCell.MatchString(cell):
		return gap
	case dateCell.MatchString(cell):
		return date
	case wordCell.MatchString(cell) && !errorCell.MatchString(cell):
		return word
	}
	return junk
}

func classifyAll(cells []string) (all kind) {
	for _, cell := range cells {
		all |= classify(cell)
	}
	return all
}

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func isNumber(cell string, decimal byte) bool {
	_, err := parseNumber(cell, decimal)
	return !errors.Is(err, errNotNumber)
}

func isComplex(cell string, decimal byte) bool {
	n, err := parseNumber(cell, decimal)
	return err == nil && n.complex
}

type number struct {
	value   complex128
	complex bool
	// integer is the number's digits and sign, if it is written with no fraction or exponent.
	integer string
}

var (
	errNotNumber = errors.New("is not a plain number")
	errRange     = errors.New("is out of the range of float64")

	// The spaces are those that locales put between thousands.
	typography = strings.NewReplacer("−", "-", "–", "-", "∞", "inf", "’", "'", "\u00a0", " ", "\u202f", " ", "\u2009", " ")
	// numpy.savetxt puts a + before the imaginary part, whatever its sign.
	signs      = strings.NewReplacer("+-", "-", "++", "+")
	spacedSign = regexp.MustCompile(` *([+-]) *`)
	// Fortran's exponent, and that of Julia's Float32.
	exponents = strings.NewReplacer("d", "e", "f", "e")
	// Groups of two are India's.
	grouped = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}((,\d{3})+|(\.\d{3})+|( \d{3})+|('\d{3})+|(,\d\d)+,\d{3})$`)
	// As C prints it.
	notANumber = regexp.MustCompile(`^[+-]?nan(\(\w*\))?$`)
)

// parseNumber reads a cell whose decimal mark is given. The other mark may stand between thousands.
func parseNumber(cell string, decimal byte) (number, error) {
	if len(cell) > maxNumber {
		return number{}, errNotNumber
	}
	if n, err := parsePlain(cell, decimal); !errors.Is(err, errNotNumber) {
		return n, err
	}
	text := strings.ToLower(typography.Replace(cell))
	if truth := slices.Index([]string{"false", "true"}, text); truth >= 0 {
		return number{value: complex(float64(truth), 0)}, nil
	}
	if n, err := parseComplex(text, decimal); !errors.Is(err, errNotNumber) {
		return n, err
	}
	return parseReal(text, decimal)
}

// parsePlain is the quick way for nearly all cells.
func parsePlain(text string, decimal byte) (n number, err error) {
	n.integer = text
	for i := range len(text) {
		switch c := text[i]; {
		case c == decimal || c == 'e' || c == 'E':
			n.integer = ""
		case (c < '0' || c > '9') && c != '+' && c != '-':
			return n, errNotNumber
		}
	}
	if decimal != '.' {
		// A number may end in a point, but a comma there is a delimiter.
		if strings.HasSuffix(text, ",") {
			return n, errNotNumber
		}
		text = strings.Replace(text, string(decimal), ".", 1)
	}
	n.value, err = parseFloat(text)
	return n, err
}

func parseFloat(text string) (complex128, error) {
	x, err := strconv.ParseFloat(text, 64)
	if errors.Is(err, strconv.ErrRange) {
		return 0, errRange
	} else if err != nil {
		return 0, errNotNumber
	}
	return complex(x, 0), nil
}

func parseReal(text string, decimal byte) (n number, err error) {
	if n, err = parsePlain(text, decimal); !errors.Is(err, errNotNumber) {
		return n, err
	}
	if strings.Contains(text, "n") {
		if notANumber.MatchString(text) {
			text = "nan"
		}
		value, err := parseFloat(text)
		return number{value: value}, err
	}
	text = exponents.Replace(text)
	if before, _, _ := strings.Cut(text, string(decimal)); grouped.MatchString(before) {
		text = strings.Map(dropGrouping, before) + text[len(before):]
	}
	return parsePlain(text, decimal)
}

func dropGrouping(r rune) rune {
	if strings.ContainsRune(",. '", r) {
		return -1
	}
	return r
}

// parseComplex reads a number with an imaginary part. Only these may be in brackets,
// since an accountant's (5) is -5.
func parseComplex(text string, decimal byte) (number, error) {
	if strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")") {
		text = strings.TrimSpace(text[1 : len(text)-1])
	}
	if strings.HasSuffix(text, "im") { // Julia's
		text = text[:len(text)-1]
	}
	if !strings.HasSuffix(text, "i") && !strings.HasSuffix(text, "j") {
		return number{}, errNotNumber
	}
	if strings.Contains(text, " ") {
		text = spacedSign.ReplaceAllString(text, "$1")
	}
	text = signs.Replace(text[:len(text)-1])
	split := strings.LastIndexAny(text, "+-")
	if split > 0 && strings.Contains("def", text[split-1:split]) && !strings.HasSuffix(text[:split], "inf") {
		split = strings.LastIndexAny(text[:split], "+-")
	}
	first, second := "0", text
	if split > 0 {
		first, second = text[:split], text[split:]
	}
	if second == "" || second == "+" || second == "-" {
		second += "1"
	}
	re, err := parseReal(first, decimal)
	if err != nil {
		return number{}, err
	}
	im, err := parseReal(second, decimal)
	return number{value: complex(real(re.value), real(im.value)), complex: true}, err
}
