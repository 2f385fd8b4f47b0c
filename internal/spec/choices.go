package spec

import (
	"fmt"
	"slices"
	"strings"
)

// choices are the words that may stand in one place: a section's keys, or a key's values.
type choices struct {
	built []string
	later []string
}

// enum is a type with a fixed set of values.
type enum interface {
	choices() choices
}

func oneOf[T ~string](values ...T) choices {
	var c choices
	for _, value := range values {
		c.built = append(c.built, string(value))
	}
	return c
}

func (c choices) andLater(words ...string) choices {
	c.later = words
	return c
}

func (c choices) String() string { return strings.Join(c.built, ", ") }

// choose finds word in any letter case; kind says whether it is a key or a value.
// With an error, it returns the choice that was probably meant, if there is one.
func (c choices) choose(kind, word string) (string, error) {
	meant, edits := nearest(word, slices.Concat(c.built, c.later))
	later := slices.Contains(c.later, meant)
	switch {
	case meant == "":
		return "", fmt.Errorf("unknown %s %s; use one of: %s", kind, quote(word), c)
	case edits == 0 && later:
		return meant, fmt.Errorf("%s %q is %s, which has: %s", kind, meant, notSupported, c)
	case edits == 0:
		return meant, nil
	case later:
		return meant, fmt.Errorf("unknown %s %s; did you mean %q, which is %s?", kind, quote(word), meant, notSupported)
	default:
		return meant, fmt.Errorf("unknown %s %s; did you mean %q?", kind, quote(word), meant)
	}
}

// nearest is the first of the candidates closest to word, or "" if none could be a typo of it.
func nearest(word string, candidates []string) (best string, edits int) {
	word = strings.ToLower(word)
	for _, candidate := range candidates {
		allowed := max(1, len(candidate)/3)
		if len(word) > len(candidate)+allowed {
			continue
		}
		if n := editDistance(word, strings.ToLower(candidate)); n <= allowed && (best == "" || n < edits) {
			best, edits = candidate, n
		}
	}
	return best, edits
}

// editDistance counts the insertions, deletions, replacements and swaps that turn a into b.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
