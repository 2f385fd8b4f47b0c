package activities

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/etcd"
	"github.com/slipway/slipway/internal/monitor"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

// readCertificates prints those of a node that do not renew themselves.
func readCertificates(d distro.Distro, node state.Node) (s script.Script) {
	for _, pattern := range d.Certificates(node) {
		folder, suffix, _ := strings.Cut(pattern, "*")
		s += script.Shell(`for file in %s*%s; do if [ -e "$file" ]; then cat "$file"; fi; done`, folder, suffix)
	}
	return s
}

// earliestEnds returns the first end among the leaves in the text, and among the authorities. Either may be zero.
func earliestEnds(text string) (leaf, authority time.Time) {
	certificates, _ := cert.ParseCertsPEM([]byte(text))
	for _, certificate := range certificates {
		end := &leaf
		if certificate.IsCA {
			end = &authority
		}
		if end.IsZero() || certificate.NotAfter.Before(*end) {
			*end = certificate.NotAfter
		}
	}
	return leaf, authority
}

// RenewCertificates gives a node new ones, and waits until they are on its disk. It needs no API, which may be down for want of them.
func (a *Activities) RenewCertificates(ctx context.Context, in Task) error {
	d, err := distro.For(in.Cluster.Spec.Kubernetes.Distribution)
	if err != nil {
		return err
	}
	if err := a.work(ctx, in, "renew", d.Renew(in.Node)); err != nil {
		return err
	}
	t := in.Cluster.Settings.Timing()
	return a.blameNode(ctx, in.OnNode, timing.Poll(ctx, t.FirstRetry, t.Start, func() error {
		text, err := a.query(ctx, in.OnNode, readCertificates(d, in.Node))
		if end, _ := earliestEnds(text); err == nil && time.Until(end) < monitor.RenewAhead {
			return fmt.Errorf("it has no new certificates: the first of them ends on %s", end.Format(time.DateOnly))
		}
		return err
	}))
}

// Renewal is the nodes that have certificates to renew, in order.
type Renewal struct {
	Nodes []state.Node `json:"nodes"`
	// Voters name the healthy members of etcd.
	Voters []string `json:"voters,omitempty"`
}

// PlanRenewal begins with the control planes that are down, which may be for want of certificates, and ends with the workers.
func (a *Activities) PlanRenewal(ctx context.Context, in Nodes) (r Renewal, err error) {
	d, err := distro.For(in.Cluster.Spec.Kubernetes.Distribution)
	if err != nil {
		return r, err
	}
	// If etcd does not answer, it has no voters.
	_ = a.withEtcd(ctx, in.InCluster, func(store *etcd.Client) error {
		members, err := store.Members(ctx)
		for _, node := range in.ControlPlanes {
			if etcd.Votes(members, node.PrivateIPv4) {
				r.Voters = append(r.Voters, node.Name)
			}
		}
		return err
	})
	has := state.Record{Nodes: slices.DeleteFunc(in.Nodes, func(n state.Node) bool { return len(d.Certificates(n)) == 0 })}
	votes := func(n state.Node) bool { return slices.Contains(r.Voters, n.Name) }
	r.Nodes = slices.Concat(slices.DeleteFunc(has.Select(state.Node.IsControlPlane), votes), has.Select(votes), has.Select(state.Node.IsWorker))
	return r, nil
}
