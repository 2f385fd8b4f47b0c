package shell

import (
	"context"
	"strings"
)

// Options are a parsed command line. An option goes by the first of its names.
type Options struct {
	Operands []string
	values   map[string][]string
}

// Has reports whether an option was given.
func (o Options) Has(name string) bool { return len(o.values[name]) > 0 }

// Values returns an option's arguments in order.
func (o Options) Values(name string) []string { return o.values[name] }

// Value returns an option's last argument, or nothing.
func (o Options) Value(name string) string {
	if !o.Has(name) {
		return ""
	}
	return o.values[name][len(o.values[name])-1]
}

type option struct {
	name     string
	hasValue bool
}

// options parses the arguments as getopt_long does.
func (p *Process) options(spec string) (Options, error) {
	spec, stopAtOperand := strings.CutPrefix(spec, "+")
	parser := optionParser{known: parseSpec(spec), rest: p.Args[1:], values: map[string][]string{}}
	for len(parser.rest) > 0 {
		var err error
		switch arg := parser.next(); {
		case arg == "--":
			parser.takeRest()
		case strings.HasPrefix(arg, "--"):
			err = parser.long(arg)
		case strings.HasPrefix(arg, "-") && arg != "-":
			err = parser.short(arg)
		default:
			parser.Operands = append(parser.Operands, arg)
			if stopAtOperand {
				parser.takeRest()
			}
		}
		if err != nil {
			return Options{}, err
		}
	}
	return parser.Options, nil
}

// Command makes a program that takes the options of a spec and at least minOperands operands.
// In a spec such as "f,force o,output=", commas join an option's names and = marks one that takes
// a value. A leading + ends the options at the first operand. Any other option is refused.
func Command(spec string, minOperands int, run CommandFunc) Program {
	return func(ctx context.Context, p *Process) error {
		opts, err := p.options(spec)
		if err != nil {
			return err
		}
		if len(opts.Operands) < minOperands {
			return Failf(2, "missing operand")
		}
		return run(ctx, p, opts)
	}
}

// CommandFunc is a program whose command line has been parsed.
type CommandFunc func(ctx context.Context, p *Process, opts Options) error

func parseSpec(spec string) map[string]option {
	known := map[string]option{}
	for field := range strings.FieldsSeq(spec) {
		field, hasValue := strings.CutSuffix(field, "=")
		names := strings.Split(field, ",")
		for _, name := range names {
			dashes := "--"
			if len(name) == 1 {
				dashes = "-"
			}
			known[dashes+name] = option{names[0], hasValue}
		}
	}
	return known
}

type optionParser struct {
	Options
	known map[string]option
	rest  []string
}

func (p *optionParser) next() string {
	arg := p.rest[0]
	p.rest = p.rest[1:]
	return arg
}

func (p *optionParser) takeRest() { p.Operands, p.rest = append(p.Operands, p.rest...), nil }

func (p *optionParser) long(arg string) error {
	flag, value, attached := strings.Cut(arg, "=")
	return p.set(flag, value, attached)
}

func (p *optionParser) short(arg string) error {
	for i := 1; i < len(arg); i++ {
		flag := "-" + arg[i:i+1]
		if p.known[flag].hasValue {
			return p.set(flag, arg[i+1:], i+1 < len(arg))
		}
		if err := p.set(flag, "", false); err != nil {
			return err
		}
	}
	return nil
}

func (p *optionParser) set(flag, value string, attached bool) error {
	opt, ok := p.known[flag]
	switch {
	case !ok:
		return Failf(2, "unknown option %s, or one that the simulator does not model", flag)
	case attached && !opt.hasValue:
		return Failf(2, "option %s takes no argument", flag)
	case opt.hasValue && !attached:
		if len(p.rest) == 0 {
			return Failf(2, "option %s requires an argument", flag)
		}
		value = p.next()
	}
	p.values[opt.name] = append(p.values[opt.name], value)
	return nil
}
