package programs

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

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
