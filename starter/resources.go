package starter

import (
	"context"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/cloud"
)

// bill is a cluster's resources at list price, for a month and before tax.
type bill struct {
	Resources []billedResource `json:"resources"`
	Monthly   float64          `json:"monthly"`
	Currency  string           `json:"currency"`
}

type billedResource struct {
	cloud.Resource
	Monthly float64 `json:"monthly"`
}

func (a *app) resourcesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "resources NAME",
		Short:   "List what a cluster has at Hetzner, and what that costs",
		Example: "  slipway resources prod",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			b, err := a.bill(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return report(a, b, func(p *page) {
				p.line("KIND\tNAME\tID\tTYPE\t%s/MONTH", b.Currency)
				for _, r := range b.Resources {
					p.line("%s\t%s\t%d\t%s\t%.2f", r.Kind, r.Name, r.ID, orDash(r.Type), r.Monthly)
				}
				p.line("total before tax\t\t\t\t%.2f", b.Monthly)
			})
		},
	}
}

func (a *app) bill(ctx context.Context, name string) (bill, error) {
	_, record, err := a.openRecord(ctx, name)
	if err != nil {
		return bill{}, err
	}
	project, err := a.project(record.Cluster.Settings)
	if err != nil {
		return bill{}, err
	}
	var resources []cloud.Resource
	var prices cloud.Prices
	var reads errgroup.Group
	reads.Go(func() (err error) { prices, err = project.Prices(ctx); return err })
	reads.Go(func() (err error) {
		resources, err = project.Cluster(record.Cluster).Resources(ctx, cloud.Links{})
		return err
	})
	if err := reads.Wait(); err != nil {
		return bill{}, err
	}
	b := bill{Resources: []billedResource{}, Currency: prices.Currency()}
	for _, r := range resources {
		b.Resources = append(b.Resources, billedResource{r, cloud.Cents(prices.Monthly(r))})
		b.Monthly += prices.Monthly(r)
	}
	b.Monthly = cloud.Cents(b.Monthly)
	return b, nil
}
