package distro

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/systemd"
)

// member is a machine's place in a cluster.
type member struct {
	node *kubernetes.Node
	// joined is the configuration that it joined with.
	joined kubernetes.NodeConfig
	// firstStart is how long the node takes to come up for the first time.
	firstStart time.Duration
	started    chan struct{}
}

func newMember(node *kubernetes.Node, joined kubernetes.NodeConfig, firstStart time.Duration) *member {
	return &member{node: node, joined: joined, firstStart: firstStart, started: make(chan struct{})}
}

// start brings the node up as its program has just read it. The caller stops it, even after an error.
func (m *member) start(ctx context.Context, config kubernetes.NodeConfig, r retrier) error {
	wait, announce := m.firstStart, func() { close(m.started) }
	select {
	case <-m.started:
		wait, announce = r.world.Waits.ServiceRestart, func() {}
	default:
	}
	if err := m.node.Configure(config); err != nil {
		return err
	}
	if err := shell.Sleep(ctx, wait); err != nil {
		return err
	}
	if err := r.do(ctx, m.node.Start); err != nil {
		return err
	}
	announce()
	systemd.Ready(ctx)
	return nil
}
