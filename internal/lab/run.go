// Package lab is the test world with real hosts. Behind the simulated Hetzner
// API, every server is a set of Linux namespaces that boots systemd from a disk
// of its own, on a network that has no way out.
package lab

import (
	"context"

	"github.com/slipway/slipway/internal/sim/latency"
)

// HostsDir has, for a lab's command, a folder named after each server that has booted.
// In it are its console, and while it runs the pid of its init, by which nsenter gets in.
const HostsDir = "/run/lab/hosts"

// Options set up a lab. In the zero Options the API never waits or fails.
type Options struct {
	// Profile and Speed give the API's own waits. Hosts take as long as they take.
	Profile latency.Profile
	Speed   float64
	// Faults are injected into the API, in the form that hetzner.ParseFault reads.
	Faults []string
}

// Run starts a lab, runs a command inside its network and returns the command's
// exit status. It needs Linux and root, and a program that calls [Init].
func Run(ctx context.Context, options Options, command []string) (status int, err error) {
	return launch(ctx, options, command)
}

// Init must come first in main. The lab starts its own processes from the
// running program, and in those Init does their work and never returns.
func Init() {
	playRole()
}
