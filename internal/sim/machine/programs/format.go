package programs

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/sim/machine/shell"
)

var directive = regexp.MustCompile(`%.?`)

// printFormatted prints a line, with each directive such as %s replaced by its value.
func printFormatted(p *shell.Process, format string, values map[string]string) (err error) {
	values["%%"] = "%"
	line := directive.ReplaceAllStringFunc(format, func(name string) string {
		if values[name] == "" {
			err = shell.NotModelled("the directive " + name)
		}
		return values[name]
	})
	if err != nil {
		return err
	}
	return p.Printf("%s\n", line)
}

var dateLayouts = map[string]string{
	"%Y": "2006", "%m": "01", "%d": "02", "%H": "15", "%M": "04", "%S": "05", "%F": time.DateOnly, "%T": time.TimeOnly,
}

// date tells the real time, whatever the world's speed. Every machine's zone is UTC.
func date(_ context.Context, p *shell.Process, opts shell.Options) error {
	format, isFormat := strings.CutPrefix(opts.Operands[0], "+")
	if !isFormat || len(opts.Operands) > 1 {
		return shell.NotModelled("anything but date +FORMAT")
	}
	now := time.Now().UTC()
	values := map[string]string{"%s": strconv.FormatInt(now.Unix(), 10), "%N": fmt.Sprintf("%09d", now.Nanosecond())}
	for name, layout := range dateLayouts {
		values[name] = now.Format(layout)
	}
	return printFormatted(p, format, values)
}

func stat(_ context.Context, p *shell.Process, opts shell.Options) error {
	if !opts.Has("c") {
		return shell.NotModelled("stat without a format")
	}
	return each(opts.Operands, func(name string) error {
		info, err := p.Files.Lstat(name)
		if err != nil {
			return err
		}
		return printFormatted(p, opts.Value("c"), map[string]string{
			"%n": name, "%s": fmt.Sprint(cmp.Or(info.Size(), int64(len(info.Target)))), "%a": fmt.Sprintf("%o", info.Mode().Perm()), "%U": info.Owner,
		})
	})
}
