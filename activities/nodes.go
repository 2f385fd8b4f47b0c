package activities

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/survey"
)

// Nodes is the input of a step that changes Nodes in Kubernetes.
type Nodes struct {
	InCluster
	Nodes []state.Node `json:"nodes"`
}

func (a *Activities) eachNode(ctx context.Context, in Nodes, change func(*kube.Client, context.Context, string) error) error {
	return a.inside(ctx, in.InCluster, func(s *access.Session) error {
		changes := limited()
		for _, node := range in.Nodes {
			changes.Go(func() error { return change(s.Client, ctx, node.Name) })
		}
		return changes.Wait()
	})
}

// limited keeps a large cluster's requests from arriving all at once.
func limited() *errgroup.Group {
	var group errgroup.Group
	group.SetLimit(10)
	return &group
}

// Cordon keeps new pods off the nodes.
func (a *Activities) Cordon(ctx context.Context, in Nodes) error {
	return a.eachNode(ctx, in, (*kube.Client).Cordon)
}

// Uncordon undoes Cordon. A node that an operator had cordoned stays so.
func (a *Activities) Uncordon(ctx context.Context, in Nodes) error {
	return a.eachNode(ctx, in, (*kube.Client).Uncordon)
}

// ForgetNodes deletes the Nodes of servers that are gone.
func (a *Activities) ForgetNodes(ctx context.Context, in Nodes) error {
	return a.eachNode(ctx, in, (*kube.Client).DeleteNode)
}

// MarkNodes gives the nodes their pools' labels and taints.
func (a *Activities) MarkNodes(ctx context.Context, in Nodes) error {
	return a.inside(ctx, in.InCluster, func(s *access.Session) error {
		known, err := s.Nodes(ctx)
		changes := limited()
		for _, node := range in.Nodes {
			marks, kept := in.Cluster.MarksOf(node)
			i := slices.IndexFunc(known, func(n corev1.Node) bool { return n.Name == node.Name })
			if taints := survey.Taints(marks); kept && i >= 0 && !kube.HasMarks(&known[i], marks.Labels, taints) {
				changes.Go(func() error { return s.Mark(ctx, node.Name, marks.Labels, taints) })
			}
		}
		return errors.Join(err, changes.Wait())
	})
}

// Eviction is a cordoned node to empty.
type Eviction struct {
	InCluster
	Node  string `json:"node"`
	Force bool   `json:"force,omitempty"`
}

// Drain moves a node's pods off it.
func (a *Activities) Drain(ctx context.Context, in Eviction) error {
	return explainBlock(a.inside(ctx, in.InCluster, func(s *access.Session) error { return s.Drain(ctx, in.Node, in.Force, reporter(ctx)) }))
}

func explainBlock(err error) error {
	if _, blocked := errors.AsType[*kube.Blocked](err); blocked {
		return fault.Permanentf("The node stays and takes pods again. Make room or relax what blocks it and try again, or pass --force.", "%w", err)
	}
	return err
}

// RestartProxy has kube-proxy follow the API to its new address. Its pods keep the hosts file that they started with.
func (a *Activities) RestartProxy(ctx context.Context, in InCluster) error {
	proxy := kube.Workload{Kind: "DaemonSet", Namespace: "kube-system", Name: "kube-proxy"}
	return a.inside(ctx, in, func(s *access.Session) error {
		return s.Restart(ctx, []kube.Workload{proxy}, in.Cluster.API.PublicIPv4+" "+in.Cluster.API.PrivateIPv4)
	})
}
