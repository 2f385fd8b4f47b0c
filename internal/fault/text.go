package fault

import (
	"regexp"
	"strings"
	"unicode"
)

// colours matches the sequences that would leave litter behind if only their escape character went.
var colours = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// PlainText drops whatever a terminal would obey rather than show. It is for what nodes and pods say, which ends up in errors.
func PlainText(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) || r == '\n' || r == '\t' {
			return r
		}
		return -1
	}, colours.ReplaceAllString(text, ""))
}
