package programs

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/sim/machine/shell"
)

// A span is what head and tail are asked for: a number of lines or bytes, which may have a sign.
type span struct {
	units  [][]byte
	count  int
	signed bool
}

func readSpan(ctx context.Context, p *shell.Process, opts shell.Options, sign string) (span, error) {
	text, signed := strings.CutPrefix(cmp.Or(opts.Value("c"), opts.Value("n"), "10"), sign)
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil || len(opts.Operands) > 1 {
		return span{}, shell.NotModelled("anything but a plain number and one file")
	}
	data, err := readInput(ctx, p, opts.Operands...)
	s := span{units: slices.Collect(bytes.Lines(data)), count: int(count), signed: signed}
	if opts.Has("c") {
		s.units = slices.Collect(slices.Chunk(data, 1))
	}
	return s, err
}

func head(ctx context.Context, p *shell.Process, opts shell.Options) error {
	s, err := readSpan(ctx, p, opts, "-")
	end := min(s.count, len(s.units))
	if s.signed {
		end = len(s.units) - end
	}
	return cmp.Or(err, writeAll(p.Stdout, bytes.Join(s.units[:end], nil)))
}

func tail(ctx context.Context, p *shell.Process, opts shell.Options) error {
	s, err := readSpan(ctx, p, opts, "+")
	start := len(s.units) - s.count
	if s.signed {
		start = min(s.count-1, len(s.units))
	}
	return cmp.Or(err, writeAll(p.Stdout, bytes.Join(s.units[max(0, start):], nil)))
}

// od shows a star in place of repeated lines, unless it is given -v.
func od(ctx context.Context, p *shell.Process, opts shell.Options) error {
	const width = 16
	if opts.Value("A") != "n" || opts.Value("t") != "x1" {
		return shell.NotModelled("anything but od -An -tx1")
	}
	data, err := readInput(ctx, p, opts.Operands...)
	var out, previous []byte
	for line := range slices.Chunk(data, width) {
		if opts.Has("v") || !bytes.Equal(line, previous) {
			out = fmt.Appendf(out, " % x\n", line)
		} else if !bytes.HasSuffix(out, []byte("*\n")) {
			out = append(out, "*\n"...)
		}
		previous = line
	}
	return cmp.Or(err, writeAll(p.Stdout, out))
}

var trEscapes = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", "[:space:]", " \t\n\v\f\r")

func tr(ctx context.Context, p *shell.Process, opts shell.Options) error {
	set := trEscapes.Replace(opts.Operands[0])
	if !opts.Has("d") || len(opts.Operands) > 1 || len(set) > 1 && strings.ContainsAny(set, `\[-`) {
		return shell.NotModelled("anything but deleting listed characters")
	}
	data, err := readInput(ctx, p)
	return cmp.Or(err, writeAll(p.Stdout, slices.DeleteFunc(data, func(b byte) bool { return strings.IndexByte(set, b) >= 0 })))
}

// sortLines goes by bytes, as in the C locale.
func sortLines(ctx context.Context, p *shell.Process, opts shell.Options) error {
	data, err := readInput(ctx, p, opts.Operands...)
	if err != nil || len(data) == 0 {
		return err
	}
	lines := slices.Sorted(strings.SplitSeq(strings.TrimSuffix(string(data), "\n"), "\n"))
	if opts.Has("u") {
		lines = slices.Compact(lines)
	}
	if opts.Has("r") {
		slices.Reverse(lines)
	}
	return p.Printf("%s\n", strings.Join(lines, "\n"))
}
