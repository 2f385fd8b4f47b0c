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
	// Line and Column are zero when there is no file: see Cluster.Check.
	Line   int `json:"line"`
	Column int `json:"column"`
	// Path is the key, such as pools[1].count. It is empty for a problem with the file as a whole.
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
}

// String is "line:column: path: message", without the parts that the problem lacks.
func (p Problem) String() string {
	text := p.Message
	if p.Path != "" {
		text = p.Path + ": " + text
	}
	if p.Line > 0 {
		text = fmt.Sprintf("%d:%d: %s", p.Line, p.Column, text)
	}
	return text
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
	problems Problems
	// positions is nil when there is no file.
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
	for nearest != "" && !r.given(nearest) {
		nearest = nearest.parent()
	}
	r.addAt(r.positions[nearest], p, format, args...)
}

// pool names a pool by its place in the file or, with no file to look at, by its name.
func (r *report) pool(pools []Pool, index int) path {
	if r.positions == nil {
		return path("pools").key(pools[index].Name)
	}
	return path("pools").item(index)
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
