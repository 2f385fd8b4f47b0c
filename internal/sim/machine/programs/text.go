package programs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/slipway/slipway/internal/sim/machine/shell"
)

func cat(ctx context.Context, p *shell.Process, opts shell.Options) error {
	data, err := readInput(ctx, p, opts.Operands...)
	return cmp.Or(err, writeAll(p.Stdout, data))
}

func tee(ctx context.Context, p *shell.Process, opts shell.Options) error {
	flag := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if opts.Has("a") {
		flag &^= os.O_TRUNC
	}
	outputs := []io.Writer{p.Stdout}
	for _, name := range opts.Operands {
		file, err := p.Files.Open(ctx, name, flag)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		outputs = append(outputs, file)
	}
	_, err := io.Copy(io.MultiWriter(outputs...), p.Stdin)
	return err
}

// basicOperators are plain characters in a basic regular expression, and operators after a backslash.
var basicOperators = regexp.MustCompile(`\\.|[+?(){}|]`)

func basicToExtended(pattern string) string {
	return basicOperators.ReplaceAllStringFunc(pattern, func(token string) string {
		switch {
		case len(token) == 1:
			return `\` + token
		case strings.ContainsAny(token, "+?(){}|"):
			return token[1:]
		}
		return token
	})
}

// selectLines keeps the lines that match, or those that do not.
func selectLines(text []byte, pattern string, matching bool) (selected string, err error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if re.MatchString(strings.TrimSuffix(line, "\n")) == matching {
			selected += line
		}
	}
	return selected, nil
}

func grep(ctx context.Context, p *shell.Process, opts shell.Options) error {
	pattern := opts.Operands[0]
	if opts.Has("F") {
		pattern = regexp.QuoteMeta(pattern)
	} else if !opts.Has("E") {
		pattern = basicToExtended(pattern)
	}
	if opts.Has("x") {
		pattern = "^(?:" + pattern + ")$"
	}
	text, readErr := readInput(ctx, p, opts.Operands[1:]...)
	selected, err := selectLines(text, pattern, !opts.Has("v"))
	switch {
	case readErr != nil && opts.Has("s"):
		return shell.Exit(2)
	case readErr != nil || err != nil:
		return shell.Failf(2, "%v", cmp.Or(readErr, err))
	case selected == "":
		return shell.Exit(1)
	case opts.Has("q"):
		return nil
	case len(opts.Operands) > 2:
		return shell.NotModelled("printing from several files")
	case opts.Has("o"):
		return p.Printf("%s", matchingParts(selected, pattern))
	}
	return p.Printf("%s\n", strings.TrimSuffix(selected, "\n"))
}

// matchingParts puts each match of a valid pattern on a line of its own.
func matchingParts(text, pattern string) (parts string) {
	re := regexp.MustCompile(pattern)
	re.Longest()
	for line := range strings.SplitSeq(text, "\n") {
		for _, part := range re.FindAllString(line, -1) {
			if part != "" {
				parts += part + "\n"
			}
		}
	}
	return parts
}

func sha256sum(ctx context.Context, p *shell.Process, opts shell.Options) error {
	if opts.Has("c") {
		return checkSums(ctx, p, opts)
	}
	if len(opts.Operands) == 0 {
		opts.Operands = []string{"-"}
	}
	return each(opts.Operands, func(name string) error {
		data, err := readInput(ctx, p, name)
		if err != nil {
			return err
		}
		return p.Printf("%x  %s\n", sha256.Sum256(data), name)
	})
}

var checksumLine = regexp.MustCompile(`(?m)^([0-9a-f]{64}) [ *]?(.+)$`)

func checkSums(ctx context.Context, p *shell.Process, opts shell.Options) error {
	list, err := readInput(ctx, p, opts.Operands...)
	if err != nil {
		return err
	}
	lines := checksumLine.FindAllStringSubmatch(string(list), -1)
	if len(lines) == 0 {
		return errors.New("no properly formatted checksum lines found")
	}
	for _, line := range lines {
		data, readErr := readInput(ctx, p, line[2])
		verdict := "OK"
		if readErr != nil || fmt.Sprintf("%x", sha256.Sum256(data)) != line[1] {
			verdict, err = "FAILED", cmp.Or(readErr, errors.New("WARNING: 1 computed checksum did NOT match"))
		}
		if !opts.Has("status") && (verdict != "OK" || !opts.Has("quiet")) {
			err = cmp.Or(err, p.Printf("%s: %s\n", line[2], verdict))
		}
	}
	return err
}
