package starter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/workflows"
)

// shownRefusals is how many the text shows. The JSON has more.
const shownRefusals = 5

// statusReport adds what only the Temporal server knows.
type statusReport struct {
	workflows.Status
	Delays []string `json:"delays,omitempty"`
}

func (a *app) statusCommand() *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:     "status NAME",
		Short:   "Show a cluster, its nodes and its operation",
		Example: "  slipway status prod\n  slipway status prod -o json\n  slipway status prod --check",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			c, err := a.open(ctx, args[0])
			if err != nil {
				return err
			}
			status, err := c.status(ctx)
			if err != nil {
				return err
			}
			r := statusReport{status, c.delays(ctx, status.Operation)}
			r.addSchedule(ctx, c)
			if err := report(a, r, r.print); err != nil || !check || len(r.Warnings) == 0 && r.Phase != state.Failed {
				return err
			}
			return fmt.Errorf("cluster %s is %s, with %s", r.Name, r.Phase, count(len(r.Warnings), "warning"))
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "exit with status 1 on any warning")
	return cmd
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime + " MST") }

func (r statusReport) print(p *page) {
	p.line("Name:\t%s", r.Name)
	p.line("ID:\t%s", r.ID)
	p.line("Phase:\t%s", r.Phase)
	p.line("Kubernetes:\t%s %s", r.Distribution, r.Version)
	p.line("Location:\t%s", r.Location)
	p.line("Endpoint:\t%s", orDash(r.Endpoint))
	p.line("Created:\t%s", localTime(r.CreatedAt))
	if !r.ExpiresAt.IsZero() {
		p.line("Expires:\t%s", localTime(r.ExpiresAt))
	}
	if r.Protected {
		p.line("Protected:\tyes")
	}
	r.printUpkeep(p)
	if op := r.Operation; op != nil {
		p.line("Operation:\t%s: %s", title(r.Name, op), cmp.Or(op.Step, "starting"))
	}
	for _, delay := range r.Delays {
		p.line("Waiting:\t%s", delay)
	}
	r.printRequests(p)
	for _, warning := range r.Warnings {
		p.line("Warning:\t%s", warning)
	}
	if last := r.LastOperation; last != nil && last.Failure != nil && !last.Refused && r.Operation == nil {
		p.line("\nFailure: %s", explainFailure(r.Status))
	}
	p.line("\nPOOL\tROLE\tTYPE\tREADY\tAUTOSCALE")
	for _, pool := range r.Pools {
		limits := "-"
		if pool.Autoscale != nil {
			limits = fmt.Sprintf("%d to %d", pool.Autoscale.Min, pool.Autoscale.Max)
		}
		p.line("%s\t%s\t%s\t%d/%d\t%s", pool.Name, pool.Role, pool.Type, pool.Ready, pool.Count, limits)
	}
	p.line("\nNODE\tPHASE\tVERSION\tTYPE\tLOCATION\tPUBLIC IP\tPRIVATE IP")
	for _, node := range allNodes(r.Status) {
		p.line("%s\t%s\t%s\t%s\t%s\t%s\t%s", node.Name, node.Phase, node.Version,
			orDash(node.Type), orDash(node.Location), orDash(node.PublicIPv4), orDash(node.PrivateIPv4))
	}
}

func (r statusReport) printUpkeep(p *page) {
	u := r.Upgrades
	if u.Paused {
		p.line("Next upgrade:\tpaused, in the Temporal Schedule %s", u.Schedule)
	} else if !u.NextRun.IsZero() {
		p.line("Next upgrade:\t%s (%s %s, in the Temporal Schedule %s)", localTime(u.NextRun), u.Window, u.Timezone, u.Schedule)
	}
	if u.Last != nil {
		p.line("Last upgrade:\t%s: %s", localTime(u.Last.EndedAt), describeUpgrade(u.Last))
	}
	if u.Missed > 0 {
		p.line("Missed:\t%s", count(u.Missed, "upgrade window"))
	}
	if !r.NewestBackup.IsZero() {
		p.line("Newest backup:\t%s", localTime(r.NewestBackup))
	}
	if !r.CertificatesExpireAt.IsZero() {
		p.line("Certificates:\tvalid until %s", localTime(r.CertificatesExpireAt))
	}
	for _, user := range slices.Sorted(maps.Keys(r.Access)) {
		p.line("Access:\t%s as %s, until %s", user, r.Access[user].Role, localTime(r.Access[user].ExpiresAt))
	}
	for _, node := range allNodes(r.Status) {
		if node.RebootPending {
			p.line("Reboot pending:\t%s", node.Name)
		}
	}
}

func (r statusReport) printRequests(p *page) {
	l := r.Requests
	if l.Received > 0 {
		p.line("Requests:\t%d: %d applied, %d superseded, %d refused, %d failed, %d cancelled",
			l.Received, l.Applied, l.Superseded, l.Refused, l.Failed, l.Cancelled)
	}
	for _, ticket := range r.Queue {
		p.line("Queued:\t%s %s", ticket.Signal, ticket.Summary)
	}
	for _, refusal := range l.Refusals[max(0, len(l.Refusals)-shownRefusals):] {
		reason, _, _ := strings.Cut(refusal.Reason, "\n")
		p.line("Refused:\t%s at %s: %s", refusal.Signal, localTime(refusal.At), reason)
	}
}

func orDash(text string) string { return cmp.Or(text, "-") }
