package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// count spells the number with the given logarithm, which may be past any float.
func count(log2 float64) string {
	switch n := math.Exp2(log2); {
	case n < 1e7:
		return fmt.Sprintf("%.0f", n)
	case !math.IsInf(n, 0):
		return fmt.Sprintf("%.3g", n)
	}
	return fmt.Sprintf("1e+%.0f", log2*math.Log10(2))
}

func withPower(log2 float64) string {
	if log2 <= 0 {
		return count(log2)
	}
	return fmt.Sprintf("%s (2^%s)", count(log2), strconv.FormatFloat(math.Round(100*log2)/100, 'f', -1, 64))
}

var units = []struct {
	name    string
	seconds float64
}{{"ns", 1e-9}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"min", 60}, {"h", 3600}, {"days", 86400}, {"years", 365.25 * 86400}}

// Duration spells a time to three digits, in the largest unit that it exceeds.
func Duration(seconds float64) string {
	if math.IsInf(seconds, 1) {
		return "over 1e300 years"
	}
	for _, unit := range slices.Backward(units) {
		if seconds >= 0.9995*unit.seconds {
			return fmt.Sprintf("%.3g %s", seconds/unit.seconds, unit.name)
		}
	}
	return "0 s"
}

// Printable quotes text that would upset a terminal, a table or XML.
func Printable(text string) string {
	if text == "" || !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.Quote(text)
	}
	return text
}
