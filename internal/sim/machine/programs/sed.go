package programs

import (
	"context"
	"regexp"
	"strings"

	"github.com/slipway/slipway/internal/sim/machine/shell"
)

// sedCommand changes a line, or drops it.
type sedCommand func(line string) (changed string, kept bool)

func sed(ctx context.Context, p *shell.Process, opts shell.Options) error {
	command, err := parseSed(opts.Operands[0], opts.Has("E"))
	files := opts.Operands[1:]
	edit := func(output string, inputs ...string) error {
		text, err := readInput(ctx, p, inputs...)
		if err != nil {
			return err
		}
		return writeOutput(ctx, p, output, command.apply(text))
	}
	switch {
	case err != nil:
		return err
	case !opts.Has("i"):
		return edit("-", files...)
	case len(files) == 0:
		return shell.Failf(1, "no input files")
	}
	return each(files, func(name string) error { return edit(name, name) })
}

func (c sedCommand) apply(text []byte) (result []byte) {
	for line := range strings.Lines(string(text)) {
		content := strings.TrimSuffix(line, "\n")
		if changed, kept := c(content); kept {
			result = append(result, changed+line[len(content):]...)
		}
	}
	return result
}

var (
	deleteCommand = regexp.MustCompile(`^/((?:[^/\\]|\\.)+)/d$`)
	// A substitution has one of these between its parts.
	substituteCommands = []*regexp.Regexp{substituteWith('/'), substituteWith('|'), substituteWith('#'), substituteWith(',')}
	replacementToken   = regexp.MustCompile(`\\.|[&$]`)
)

func substituteWith(delimiter rune) *regexp.Regexp {
	return regexp.MustCompile(strings.ReplaceAll(`^s[D]((?:[^D\\]|\\.)+)[D]((?:[^D\\]|\\.)*)[D](g?)$`, "D", string(delimiter)))
}

func parseSed(script string, extended bool) (sedCommand, error) {
	compile := func(pattern string) (*regexp.Regexp, error) {
		if !extended {
			pattern = basicToExtended(pattern)
		}
		return regexp.Compile(pattern)
	}
	if parts := deleteCommand.FindStringSubmatch(script); parts != nil {
		re, err := compile(parts[1])
		return func(line string) (string, bool) { return line, !re.MatchString(line) }, err
	}
	for _, form := range substituteCommands {
		if parts := form.FindStringSubmatch(script); parts != nil {
			re, err := compile(parts[1])
			return substitute(re, replacementToken.ReplaceAllStringFunc(parts[2], expansionOf), parts[3] == "g"), err
		}
	}
	return nil, shell.NotModelled("sed scripts other than /PATTERN/d and s/PATTERN/TEXT/[g]")
}

// expansionOf turns a special part of sed's replacement into what regexp.Expand takes.
func expansionOf(token string) string {
	switch last := token[len(token)-1:]; {
	case token == "&":
		return "${0}"
	case last == "$":
		return "$$"
	case "0" <= last && last <= "9":
		return "${" + last + "}"
	case last == "n":
		return "\n"
	case last == "t":
		return "\t"
	}
	return token[1:]
}

func substitute(re *regexp.Regexp, template string, everywhere bool) sedCommand {
	return func(line string) (string, bool) {
		match := re.FindStringSubmatchIndex(line)
		if everywhere || match == nil {
			return re.ReplaceAllString(line, template), true
		}
		return line[:match[0]] + string(re.ExpandString(nil, template, line, match)) + line[match[1]:], true
	}
}
