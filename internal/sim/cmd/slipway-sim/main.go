// Slipway-sim runs a command in a test world in place of Hetzner Cloud.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/slipway/slipway/internal/lab"
	"github.com/slipway/slipway/internal/sim"
	"github.com/slipway/slipway/internal/sim/session"
)

// statusOwnFailure is the exit status when slipway-sim itself fails. As with env
// and timeout, it lies outside the range that commands use.
const statusOwnFailure = 125

func main() {
	lab.Init()
	os.Exit(execute(os.Args[1:], os.Stdout, os.Stderr))
}

func execute(args []string, stdout, stderr io.Writer) (status int) {
	command := newCommand(func(ctx context.Context, o options, command []string) (err error) {
		if o.lab {
			status, err = lab.Run(ctx, lab.Options{Profile: o.Profile, Speed: o.Speed, Faults: o.faults}, command)
		} else {
			status, err = simulate(ctx, o, command)
		}
		return err
	})
	command.SetArgs(args)
	command.SetOut(stdout)
	if err := command.Execute(); err != nil {
		_, _ = fmt.Fprintln(stderr, "slipway-sim:", err)
		return statusOwnFailure
	}
	return status
}

func simulate(ctx context.Context, o options, command []string) (status int, err error) {
	world, err := sim.Start(o.Options)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, world.Close()) }()
	for _, fault := range o.faults {
		if err := world.Inject(fault); err != nil {
			return 0, err
		}
	}
	return session.Run(ctx, world.Env(), command)
}
