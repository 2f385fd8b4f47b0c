package starter

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/workflows"
)

// statusReport adds what only the Temporal server knows.
type statusReport struct {
	workflows.Status
	Retries []string `json:"retries,omitempty"`
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status NAME",
		Short:   "Show a cluster, its nodes and its operation",
		Example: "  slipway status prod\n  slipway status prod -o json",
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
			r := statusReport{status, c.retries(ctx, status.Operation)}
			return report(a, r, r.print)
		},
	}
}

func (r statusReport) print(p *page) {
	p.line("Name:\t%s", r.Name)
	p.line("ID:\t%s", r.ID)
	p.line("Phase:\t%s", r.Phase)
	p.line("Kubernetes:\t%s %s", r.Distribution, r.Version)
	p.line("Location:\t%s", r.Location)
	p.line("Endpoint:\t%s", orDash(r.Endpoint))
	p.line("Created:\t%s", r.CreatedAt.Local().Format(time.DateTime+" MST"))
	if op := r.Operation; op != nil {
		p.line("Operation:\t%s: %s", op.Kind, cmp.Or(op.Step, "starting"))
	}
	for _, retry := range r.Retries {
		p.line("Retrying:\t%s", retry)
	}
	for _, refusal := range r.Refused {
		p.line("Refused:\t%s signal at %s: %s", refusal.Signal, refusal.At.Local().Format(time.DateTime), refusal.Reason)
	}
	if last := r.LastOperation; last != nil && last.Failure != nil && r.Operation == nil {
		p.line("\nFailure: %s", explainFailure(r.Name, last))
	}
	p.line("\nNODE\tROLE\tTYPE\tPHASE\tPUBLIC IP\tPRIVATE IP")
	for _, pool := range r.Pools {
		for _, node := range pool.Nodes {
			p.line("%s\t%s\t%s\t%s\t%s\t%s", node.Name, pool.Role, pool.Type, node.Phase, orDash(node.PublicIPv4), orDash(node.PrivateIPv4))
		}
	}
}

func orDash(text string) string { return cmp.Or(text, "-") }
