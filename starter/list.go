package starter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/workflows"
)

func (a *app) listCommand() *cobra.Command {
	var inCloud bool
	cmd := &cobra.Command{
		Use:     "list [--cloud]",
		Short:   "List the clusters",
		Example: "  slipway list\n  slipway list --cloud",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if inCloud {
				return a.listCloud(cmd.Context())
			}
			return a.listRecorded(cmd.Context())
		},
	}
	cmd.Flags().BoolVar(&inCloud, "cloud", false, "go by the labels in the Hetzner project, which also finds strays")
	return cmd
}

func (a *app) listRecorded(ctx context.Context) error {
	clusters, err := a.recorded(ctx)
	if err != nil {
		return err
	}
	return report(a, clusters, func(p *page) {
		p.line("NAME\tPHASE\tREADY\tVERSION\tLOCATION\tENDPOINT")
		for _, c := range clusters {
			ready, wanted := 0, 0
			for _, pool := range c.Pools {
				ready, wanted = ready+pool.Ready, wanted+pool.Count
			}
			p.line("%s\t%s\t%d/%d\t%s\t%s\t%s", c.Name, c.Phase, ready, wanted, orDash(c.Version), orDash(c.Location), orDash(c.Endpoint))
		}
	})
}

// recorded returns the status of every cluster that Temporal holds, by name.
func (a *app) recorded(ctx context.Context) ([]workflows.Status, error) {
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	names, err := a.clusterNames(ctx)
	if err != nil {
		return nil, err
	}
	clusters := make([]workflows.Status, len(names))
	queries, ctx := errgroup.WithContext(ctx)
	queries.SetLimit(16)
	for i, name := range names {
		queries.Go(func() error {
			live, err := a.cluster(name).revive(ctx)
			if live && err == nil {
				clusters[i], err = a.cluster(name).status(ctx)
			}
			return err
		})
	}
	err = queries.Wait()
	return slices.DeleteFunc(clusters, func(s workflows.Status) bool { return s.Name == "" }), err
}

func (a *app) clusterNames(ctx context.Context) ([]string, error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{
		Query: fmt.Sprintf("WorkflowType = '%s' AND ExecutionStatus IN ('Running', 'Terminated', 'TimedOut')", workflows.ClusterType),
	}
	var names []string
	for {
		runs, err := a.temporal.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, run := range runs.GetExecutions() {
			if name, ok := strings.CutPrefix(run.GetExecution().GetWorkflowId(), workflows.WorkflowID("")); ok {
				names = append(names, name)
			}
		}
		if request.NextPageToken = runs.GetNextPageToken(); len(request.NextPageToken) == 0 {
			slices.Sort(names)
			return slices.Compact(names), nil
		}
	}
}

// cloudCluster is a cluster in the project. A stray has no record here: it is another engine's, or no one's.
type cloudCluster struct {
	cloud.Found
	Stray bool `json:"stray"`
}

func (a *app) listCloud(ctx context.Context) error {
	found, err := a.inProject(ctx)
	if err != nil {
		return err
	}
	recorded, err := a.recorded(ctx)
	if err != nil {
		// This is the command for when the database is in trouble.
		a.note("Every cluster counts as a stray, as the records cannot be read: %v", err)
	}
	clusters := []cloudCluster{}
	for _, f := range found {
		clusters = append(clusters, cloudCluster{f, !slices.ContainsFunc(recorded, func(s workflows.Status) bool { return s.ID == f.ID })})
	}
	return report(a, clusters, func(p *page) {
		p.line("NAME\tID\tRECORD\tRESOURCES")
		for _, c := range clusters {
			record := "here"
			if c.Stray {
				record = "stray"
			}
			p.line("%s\t%s\t%s\t%s", c.Name, c.ID, record, summarize(c.Resources))
		}
	})
}

// inProject returns the clusters in the project of this shell's token.
func (a *app) inProject(ctx context.Context) ([]cloud.Found, error) {
	settings, err := a.settings()
	if err != nil {
		return nil, err
	}
	project, err := a.project(settings)
	if err != nil {
		return nil, err
	}
	return project.Clusters(ctx)
}

// summarize counts resources by kind, in the order in which the kinds first appear.
func summarize(resources []cloud.Resource) string {
	var kinds []cloud.Kind
	counts := map[cloud.Kind]int{}
	for _, r := range resources {
		if counts[r.Kind]++; counts[r.Kind] == 1 {
			kinds = append(kinds, r.Kind)
		}
	}
	var parts []string
	for _, kind := range kinds {
		parts = append(parts, count(counts[kind], string(kind)))
	}
	return strings.Join(parts, ", ")
}
