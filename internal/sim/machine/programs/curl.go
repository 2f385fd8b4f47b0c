package programs

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/mirror"
)

const curlOptions = `f,fail g,globoff s,silent S,show-error L,location o,output= retry= connect-timeout= max-time,m= speed-limit= speed-time=
	K,config= u,user= aws-sigv4= T,upload-file= X,request= H,header=`

// Exit statuses of curl.
const (
	curlUsage       = 2
	curlBadURL      = 3
	curlNoHost      = 6
	curlNoAnswer    = 7
	curlHTTPError   = 22
	curlWriteFailed = 23
	curlReadFailed  = 26
)

func curlFailure(status int, format string, args ...any) error {
	return shell.Failf(status, "("+strconv.Itoa(status)+") "+format, args...)
}

// curl reads its configuration files as options that come before the others.
func (m Machine) curl(ctx context.Context, p *shell.Process, opts shell.Options) error {
	configured := *p
	for _, file := range opts.Values("K") {
		text, err := readInput(ctx, p, file)
		if err != nil {
			return curlFailure(curlReadFailed, "cannot read config from %s", file)
		}
		args, err := parseCurlConfig(string(text))
		if err != nil {
			return err
		}
		configured.Args = slices.Concat(p.Args[:1], args, configured.Args[1:])
	}
	return shell.Command(curlOptions, 1, m.transfer)(ctx, &configured)
}

var (
	// configLine captures an option's name, and its value with or without quotes.
	configLine    = regexp.MustCompile(`^([a-z][a-z0-9-]+)(?:[\s=:]+(?:"((?:[^"\\]|\\.)*)"|([^\s"]\S*)))?$`)
	configEscape  = regexp.MustCompile(`\\.`)
	configLetters = map[string]string{`\t`: "\t", `\n`: "\n", `\r`: "\r", `\v`: "\v"}
)

// parseCurlConfig refuses the lines of which curl would drop a part.
func parseCurlConfig(text string) (args []string, err error) {
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		parts := configLine.FindStringSubmatch(line)
		if parts == nil {
			return nil, shell.Failf(curlUsage, "line %d of the configuration is malformed, or not modelled by the simulator", i+1)
		}
		args = append(args, "--"+parts[1])
		if line != parts[1] {
			unescape := func(escape string) string { return cmp.Or(configLetters[escape], escape[1:]) }
			args = append(args, configEscape.ReplaceAllStringFunc(parts[2], unescape)+parts[3])
		}
	}
	return args, nil
}

// An answer is a server's.
type answer struct {
	status int
	body   []byte
}

func (m Machine) transfer(ctx context.Context, p *shell.Process, opts shell.Options) (err error) {
	for _, name := range []string{"retry", "connect-timeout", "max-time", "speed-limit", "speed-time"} {
		if _, err := strconv.ParseUint(opts.Value(name), 10, 31); err != nil && opts.Has(name) {
			return shell.Failf(curlUsage, "option --%s: expected a proper numerical parameter", name)
		}
	}
	var got answer
	switch url := opts.Operands[0]; {
	case len(opts.Operands) > 1 || !opts.Has("g") && strings.ContainsAny(url, "[]{}"):
		return shell.NotModelled("several URLs")
	case strings.HasPrefix(url, m.S3Endpoint+"/"):
		got, err = askStorage(ctx, p, opts)
	default:
		got, err = m.download(ctx, url, opts)
	}
	switch {
	case err != nil:
		return err
	case got.status >= http.StatusBadRequest && opts.Has("f"):
		return curlFailure(curlHTTPError, "The requested URL returned error: %d", got.status)
	}
	if err := writeOutput(ctx, p, cmp.Or(opts.Value("o"), "-"), got.body); err != nil {
		return curlFailure(curlWriteFailed, "Failure writing output to destination: %v", err)
	}
	return nil
}

// download plays the wait for a distribution's files. A disk image's is part of writing it.
func (m Machine) download(ctx context.Context, url string, opts shell.Options) (answer, error) {
	switch file, err := m.Mirror.Get(url); {
	case errors.Is(err, mirror.ErrNotFound):
		return answer{http.StatusNotFound, []byte("404 page not found\n")}, nil
	case err != nil:
		return answer{}, curlFailure(curlNoHost, "Could not resolve host: a simulated machine reaches only the mirror and the object storage")
	case opts.Has("T") || opts.Has("X") || file.Location != "":
		return answer{}, shell.NotModelled("anything but plain downloads from the mirror")
	case file.Binary:
		return answer{http.StatusOK, file.Body}, shell.Sleep(ctx, m.Waits.Download)
	default:
		return answer{http.StatusOK, file.Body}, nil
	}
}
