package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Problem is one thing wrong with a cluster file.
type Problem struct {
	Line   int `json:"line"`
	Column int `json:"column"`
	// Path is the key, such as pools[1].count. It is empty for a problem with the file as a whole.
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
}

// String is "line:column: path: message".
func (p Problem) String() string {
	if p.Path == "" {
		return fmt.Sprintf("%d:%d: %s", p.Line, p.Column, p.Message)
	}
	return fmt.Sprintf("%d:%d: %s: %s", p.Line, p.Column, p.Path, p.Message)
}

// Problems is everything wrong with a cluster file, in the file's order.
type Problems []Problem

// Error has one problem on each line.
func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

type position struct{ line, column int }

var fileStart = position{1, 1}

// refuse is a problem that ends the reading of a file.
func (at position) refuse(format string, args ...any) error {
	return Problems{{Line: at.line, Column: at.column, Message: fmt.Sprintf(format, args...)}}
}

// path names a value in the file. The empty path is the file itself.
type path string

var plainKey = regexp.MustCompile(`^[\w-]{1,63}$`)

func (p path) key(name string) path {
	switch {
	case !plainKey.MatchString(name):
		return p + path("["+quote(name)+"]")
	case p == "":
		return path(name)
	default:
		return p + path("."+name)
	}
}

func (p path) item(index int) path { return p + path("["+strconv.Itoa(index)+"]") }

func (p path) parent() path { return p[:max(0, strings.LastIndexAny(string(p), ".["))] }

// quote shows the user's text, cut short and with nothing in it that a terminal would act on.
func quote(text string) string {
	const longest = 80
	if letters := []rune(text); len(letters) > longest {
		text = string(letters[:longest]) + "…"
	}
	return strconv.Quote(text)
}

// report collects problems. It keeps one mistake from being reported again as its consequences.
type report struct {
	problems  Problems
	positions map[path]position
	// unread are the values that could not be decoded, and of which nothing more can be said.
	unread map[path]bool
}

func newReport() *report {
	return &report{positions: map[path]position{"": fileStart}, unread: map[path]bool{}}
}

func (r *report) addAt(at position, p path, format string, args ...any) {
	r.problems = append(r.problems, Problem{at.line, at.column, string(p), fmt.Sprintf(format, args...)})
}

// add reports a problem with a value: where it stands or, if it is missing, at its section.
func (r *report) add(p path, format string, args ...any) {
	if !r.known(p) {
		return
	}
	nearest := p
	for !r.given(nearest) {
		nearest = nearest.parent()
	}
	r.addAt(r.positions[nearest], p, format, args...)
}

// given reports whether the file sets the value.
func (r *report) given(p path) bool { return r.positions[p] != position{} }

// known reports whether the value, and every section around it, could be decoded.
func (r *report) known(p path) bool {
	return !r.unread[p] && (p == "" || r.known(p.parent()))
}

func (r *report) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return r.problems
}
