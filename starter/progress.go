package starter

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

// progress shows an operation as it runs.
type progress interface {
	show(status workflows.Status, delays []string)
	// trouble says why there is nothing to show for now.
	trouble(err error)
	close()
}

func newProgress(w io.Writer) progress {
	if fd, ok := terminal(w); ok && os.Getenv("TERM") != "dumb" {
		return &liveProgress{w: w, size: func() (int, int, error) { return term.GetSize(fd) }}
	}
	return &plainProgress{w: w, start: time.Now(), said: map[string]string{}, nodes: map[string]bool{}}
}

func allNodes(status workflows.Status) []workflows.NodeStatus {
	var nodes []workflows.NodeStatus
	for _, pool := range status.Pools {
		nodes = append(nodes, pool.Nodes...)
	}
	return nodes
}

func isMoving(node workflows.NodeStatus) bool {
	return node.Phase != state.Ready && node.Phase != workflows.NotReady
}

func nodeProgress(node workflows.NodeStatus) string {
	if node.Replaced > 0 && node.Phase != state.Ready {
		return fmt.Sprintf("%s (server %d, after: %s)", node.Phase, node.Replaced+1, node.ReplacedFor)
	}
	return string(node.Phase)
}

// plainProgress prints a line for each change, for pipes and logs.
type plainProgress struct {
	w     io.Writer
	start time.Time
	said  map[string]string
	// nodes are those that the operation has touched.
	nodes map[string]bool
}

func (p *plainProgress) show(status workflows.Status, delays []string) {
	if op := status.Operation; op != nil && op.Step != "" {
		p.say(string(op.Kind), op.Step)
	}
	present := map[string]bool{}
	for _, node := range allNodes(status) {
		present[node.Name] = true
		if p.nodes[node.Name] || isMoving(node) && status.Operation != nil && status.Phase != state.Deleting {
			p.nodes[node.Name] = true
			p.say(node.Name, nodeProgress(node))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.nodes)) {
		if !present[name] {
			p.say(name, "removed")
		}
	}
	if len(delays) > 0 {
		p.say("waiting", strings.Join(delays, "; "))
	}
}

func (p *plainProgress) trouble(err error) { p.say("waiting", err.Error()) }

func (p *plainProgress) close() {}

func (p *plainProgress) say(subject, news string) {
	if p.said[subject] != news {
		p.said[subject] = news
		_, _ = fmt.Fprintf(p.w, "%s  %s: %s\n", clock(time.Since(p.start)), subject, news)
	}
}

// liveProgress redraws a table of nodes in place.
type liveProgress struct {
	w    io.Writer
	size func() (width, height int, err error)
	// drawn is the number of lines on the screen.
	drawn int
}

func (p *liveProgress) show(status workflows.Status, delays []string) {
	op := status.Operation
	if op == nil {
		return
	}
	var text page
	if op.StartedAt.IsZero() {
		text.line("%s %s: starting", op.Kind, status.Name)
	} else {
		text.line("%s %s  %s  %s", op.Kind, status.Name, clock(time.Since(op.StartedAt)), op.Step)
	}
	for _, delay := range delays {
		text.line("  waiting: %s", strings.ReplaceAll(delay, "\n", " "))
	}
	if status.Phase != state.Deleting {
		nodes := allNodes(status)
		if _, height := p.screen(); len(nodes) >= height-1 {
			text.line("  %s", tally(nodes))
			nodes = slices.DeleteFunc(nodes, func(n workflows.NodeStatus) bool { return n.Phase == state.Ready })
		}
		for _, node := range nodes {
			mark := "·"
			if node.Phase == state.Ready {
				mark = "✓"
			}
			text.line("  %s %s\t%s\t%s", mark, node.Name, node.PublicIPv4, nodeProgress(node))
		}
	}
	p.draw(text.aligned())
}

// tally counts the nodes in each phase, for a cluster that is taller than the screen.
func tally(nodes []workflows.NodeStatus) string {
	counts := map[state.NodePhase]int{}
	for _, node := range nodes {
		counts[node.Phase]++
	}
	var parts []string
	for _, phase := range state.NodePhases {
		if counts[phase] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[phase], phase))
		}
	}
	return strings.Join(parts, ", ")
}

func (p *liveProgress) trouble(err error) { p.draw("waiting: " + err.Error()) }

func (p *liveProgress) close() { p.draw("") }

func (p *liveProgress) screen() (width, height int) {
	width, height, err := p.size()
	if err != nil || width < 2 || height < 2 {
		return 80, 24
	}
	return width, height
}

// draw cuts the text to the screen, since a line that wraps or scrolls away could not be erased.
func (p *liveProgress) draw(text string) {
	const up, eraseLine, eraseBelow = "\x1b[%dA\r", "\x1b[K", "\x1b[J"
	var frame strings.Builder
	if p.drawn > 0 {
		fmt.Fprintf(&frame, up, p.drawn)
	}
	width, height := p.screen()
	p.drawn = 0
	for line := range strings.Lines(text) {
		if p.drawn < height-1 {
			fmt.Fprintf(&frame, "%.*s%s\n", width-1, strings.TrimSuffix(line, "\n"), eraseLine)
			p.drawn++
		}
	}
	_, _ = io.WriteString(p.w, frame.String()+eraseBelow)
}

func clock(d time.Duration) string {
	seconds := max(int(d.Seconds()), 0)
	return fmt.Sprintf("%02d:%02d", seconds/60, seconds%60)
}
