package programs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
	"github.com/slipway/slipway/internal/sim/mirror"
)

const curlOptions = "f,fail g,globoff s,silent S,show-error L,location o,output= retry= connect-timeout= speed-limit= speed-time="

// Exit statuses of curl.
const (
	curlUsage       = 2
	curlNoHost      = 6
	curlHTTPError   = 22
	curlWriteFailed = 23
)

// curl plays the download wait for a distribution's files. A disk image's is part of writing it.
func (m Machine) curl(ctx context.Context, p *shell.Process, opts shell.Options) error {
	for _, name := range []string{"retry", "connect-timeout", "speed-limit", "speed-time"} {
		if _, err := strconv.ParseUint(opts.Value(name), 10, 31); err != nil && opts.Has(name) {
			return shell.Failf(curlUsage, "option --%s: expected a proper numerical parameter", name)
		}
	}
	if len(opts.Operands) > 1 {
		return shell.NotModelled("several URLs")
	}
	file, err := m.Mirror.Get(opts.Operands[0])
	switch {
	case errors.Is(err, mirror.ErrNotFound) && opts.Has("f"):
		return shell.Failf(curlHTTPError, "(%d) The requested URL returned error: 404", curlHTTPError)
	case errors.Is(err, mirror.ErrNotFound):
		file.Body = []byte("404 page not found\n")
	case err != nil:
		return shell.Failf(curlNoHost, "(%d) Could not resolve host: a simulated machine reaches only the mirror", curlNoHost)
	case file.Binary:
		if err := shell.Sleep(ctx, m.Waits.Download); err != nil {
			return err
		}
	}
	if err := writeOutput(ctx, p, cmp.Or(opts.Value("o"), "-"), file.Body); err != nil {
		return shell.Failf(curlWriteFailed, "(%d) Failure writing output to destination: %v", curlWriteFailed, err)
	}
	return nil
}

func (m Machine) ip(_ context.Context, p *shell.Process, opts shell.Options) error {
	args := opts.Operands
	if !opts.Has("o") || len(args) != 4 || strings.Join(args[:3], " ") != "addr show to" {
		return shell.NotModelled("anything but ip -o addr show to ADDRESS")
	}
	address, err := netip.ParseAddr(strings.TrimSuffix(args[3], "/32"))
	if err != nil {
		return fmt.Errorf("an inet prefix is expected rather than %q", args[3])
	}
	for i, nic := range m.Interfaces() {
		if nic.Address == address {
			return p.Printf("%d: %[2]s    inet %[3]s/32 brd %[3]s scope global dynamic %[2]s\\       valid_lft 86400sec preferred_lft 86400sec\n",
				i+2, nic.Name, address)
		}
	}
	return nil
}

// Resolve reads an address, or looks a name up in /etc/hosts. There is no DNS.
func Resolve(files vfs.View, name string) (netip.Addr, error) {
	if address, err := netip.ParseAddr(name); err == nil {
		return address, nil
	}
	hosts, _ := files.ReadFile("/etc/hosts")
	for line := range strings.Lines(string(hosts)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 && slices.Contains(fields[1:], name) {
			return netip.ParseAddr(fields[0])
		}
	}
	return netip.Addr{}, fmt.Errorf("lookup %s: no such host", name)
}
