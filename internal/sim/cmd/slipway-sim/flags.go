package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/sim"
	"github.com/slipway/slipway/internal/sim/latency"
)

const description = `Start a test world, run COMMAND in it, and exit with COMMAND's status (125 if
slipway-sim itself fails). The world and its engine end with COMMAND.

COMMAND gets HCLOUD_TOKEN, HCLOUD_ENDPOINT, SLIPWAY_CATALOG, SLIPWAY_PROXY,
SLIPWAY_TIME_SCALE, a temporary SLIPWAY_HOME and KUBECONFIG, and a read-only
token in SLIPWAY_SIM_READONLY_TOKEN. Your own HCLOUD_* and TEMPORAL_* variables
are removed.

A fault lets the first skip occasions pass, and then strikes the given number of
times, or for ever. The lab takes the first five kinds.

  `

const examples = `  slipway-sim -- slipway create -f examples/k3s.yaml
  slipway-sim --fault 'never-boots:server=*-1,times=1' -- slipway create
  slipway-sim --fault error:code=locked,method=POST,path=/servers,times=2 -- slipway create
  slipway-sim --quota servers=2 -- slipway create
  slipway-sim -- bash`

// projectName is what can be part of a variable's name.
var projectName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

type options struct {
	sim.Options
	lab         bool
	profilePath string
	faults      []string
	quotas      []string
}

func newCommand(run func(ctx context.Context, o options, command []string) error) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:                   "slipway-sim [flags] -- COMMAND [ARG...]",
		Long:                  description + strings.ReplaceAll(sim.FaultSyntax, "\n", "\n  "),
		Example:               examples,
		SilenceUsage:          true,
		SilenceErrors:         true,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, command []string) error {
			if len(command) == 0 {
				return errors.New("give a command after --, as in: slipway-sim -- slipway create")
			}
			if err := o.complete(); err != nil {
				return err
			}
			return run(cmd.Context(), o, command)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVar(&o.lab, "lab", false, "run real hosts instead of simulated ones (needs Linux and root)")
	flags.Float64Var(&o.Speed, "speed", sim.DefaultSpeed, "divide the cloud's waits by `N`")
	flags.StringVar(&o.profilePath, "profile", "", "read the cloud's waits from a JSON `FILE`")
	flags.StringArrayVar(&o.faults, "fault", nil, "inject a `FAULT`; repeatable")
	flags.StringArrayVar(&o.quotas, "quota", nil, "cap the account at `RESOURCE=N`, such as servers=5; repeatable")
	flags.StringArrayVar(&o.Projects, "project", nil, "add a project, with its token in SLIPWAY_SIM_TOKEN_`NAME`; repeatable")
	flags.IntVar(&o.RateLimit, "rate-limit", 3600, "allow each project `N` requests an hour")
	flags.StringVar(&o.AddonDir, "addons", "", "serve the upstream addon manifests in `DIR` instead of stand-ins")
	for _, simOnly := range []string{"project", "rate-limit", "addons"} {
		cmd.MarkFlagsMutuallyExclusive("lab", simOnly)
	}
	return cmd
}

// complete checks the flags, loads the profile and turns quotas into faults.
func (o *options) complete() (err error) {
	if !(o.Speed > 0) || o.RateLimit <= 0 {
		return errors.New("--speed and --rate-limit must be above 0")
	}
	for _, name := range o.Projects {
		if !projectName.MatchString(name) {
			return fmt.Errorf("--project %q: use lower-case letters, digits and underscores", name)
		}
	}
	for _, quota := range o.quotas {
		resource, limit, ok := strings.Cut(quota, "=")
		if !ok {
			return fmt.Errorf("--quota %q: write RESOURCE=N, such as servers=5", quota)
		}
		o.faults = append(o.faults, "quota:resource="+resource+",limit="+limit)
	}
	o.Profile = latency.Default()
	if o.profilePath != "" {
		o.Profile, err = latency.Load(o.profilePath)
	}
	return err
}
