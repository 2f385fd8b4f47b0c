// Package survey looks at Hetzner and into a cluster, and reports what a plan must know. It changes nothing.
package survey

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/cloud"
	"github.com/slipway/slipway/internal/etcd"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/state"
)

// Findings are what a survey found.
type Findings struct {
	plan.Seen
	Hetzner cloud.Inspection
}

// Take holds what exists against the desired cluster. One that does not answer is a finding, and no error.
func Take(ctx context.Context, door *access.Door, hetzner cloud.Cluster, r *state.Record, desired state.Cluster) (Findings, error) {
	f := Findings{Nodes: map[string]plan.Condition{}}
	if !r.Cluster.Keys.Exist() {
		return f, nil
	}
	reads, readCtx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		f.Hetzner, err = hetzner.Inspect(readCtx, desired, r.Nodes, desired.Charge.Owner(door.Key))
		return err
	})
	var in inside
	if r.Founder.Founded {
		var err error
		if in, err = lookInside(readCtx, door, r); err != nil {
			f.Unreachable = door.Key.Redact(err.Error())
		}
	}
	if err := reads.Wait(); err != nil {
		return f, err
	}

	for _, node := range slices.Concat(r.Nodes, f.Hetzner.Strays) {
		condition := in.condition(node, desired)
		if slices.Contains(f.Hetzner.Gone, node.Name) {
			condition = plan.Condition{Gone: true}
		}
		f.Nodes[node.Name] = condition
	}
	for _, d := range f.Hetzner.Drift {
		f.Drift = append(f.Drift, plan.Change{Action: plan.Update, Subject: string(d.Resource.Kind) + " " + d.Resource.Name, Detail: d.Remedy})
	}
	for _, lb := range f.Hetzner.Unused {
		f.Drift = append(f.Drift, plan.Change{Action: plan.Remove, Subject: string(lb.Kind) + " " + lb.Name, Detail: "it is not in use"})
	}
	f.Strays, f.Members, f.Volumes = f.Hetzner.Strays, f.Hetzner.Members, in.VolumesOf(addons.CSIDriver)
	f.Claims = in.ClaimsBy(addons.CSILocationLabel)
	return f, nil
}

// inside is what the cluster says of itself.
type inside struct {
	kube.Snapshot
	members []etcd.Member
}

func lookInside(ctx context.Context, door *access.Door, r *state.Record) (in inside, err error) {
	session, err := door.Any(ctx, r.Cluster, r.Select(state.Node.ServesAPI))
	if err != nil {
		return inside{}, err
	}
	defer session.Close()
	store, err := session.Etcd()
	if err != nil {
		return inside{}, err
	}
	defer store.Close()
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) { in.Snapshot, err = session.Snapshot(ctx); return err })
	reads.Go(func() (err error) { in.members, err = store.Members(ctx); return err })
	err = reads.Wait()
	return in, err
}

func (in inside) condition(node state.Node, desired state.Cluster) plan.Condition {
	c := plan.Condition{
		Votes:        etcd.Votes(in.members, node.PrivateIPv4),
		LocalVolumes: in.LocalVolumes(node.Name),
	}
	if i := slices.IndexFunc(in.Nodes, func(n corev1.Node) bool { return n.Name == node.Name }); i >= 0 {
		c.Ready, _, _ = kube.Readiness(&in.Nodes[i])
		if marks, kept := desired.MarksOf(node); kept {
			c.Mismarked = !kube.HasMarks(&in.Nodes[i], marks.Labels, Taints(marks))
		}
	}
	return c
}

// Taints returns those of the marks as Kubernetes has them.
func Taints(marks state.Marks) []corev1.Taint {
	var taints []corev1.Taint
	for _, t := range marks.Taints {
		taints = append(taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
	}
	return taints
}

// Cost prices the cluster as it is, and as it will be after the plan.
func Cost(prices cloud.Prices, f Findings, r *state.Record, desired state.Cluster, p plan.Plan) plan.Cost {
	all := p.All()
	var servers []state.Offer
	for _, node := range r.Nodes {
		leaves := slices.ContainsFunc(all.Departures(), func(m plan.Move) bool { return m.Remove.Name == node.Name })
		if node.Reached(state.Ready) && !leaves && !f.Nodes[node.Name].Gone {
			servers = append(servers, node.Offer)
		}
	}
	for _, node := range all.Arrivals() {
		servers = append(servers, desired.Machine(node).Candidates(node)[0])
	}
	var balancers []string
	if desired.Spec.HasLoadBalancer() {
		balancers = append(balancers, desired.Spec.Location)
	}
	return plan.Cost{
		Before:   prices.OfCluster(f.Hetzner.Servers, f.Hetzner.LoadBalancers...),
		After:    prices.OfCluster(servers, balancers...),
		Currency: prices.Currency(),
	}
}
