package cloud

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

// ControlPlanes returns those that the labels show, oldest first. They have only a name and a server.
func (c Cluster) ControlPlanes(ctx context.Context) ([]state.Node, error) {
	servers, err := c.api.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: selecting(c.controlPlaneSelector())})
	slices.SortFunc(servers, func(a, b *hcloud.Server) int { return cmp.Compare(a.ID, b.ID) })
	return each(servers, func(s *hcloud.Server) state.Node { return state.Node{Name: s.Name, Server: serverState(s)} }), explain(err, "list the control planes")
}

func (c Cluster) rescueKeyName() string { return c.Name + "-recover" }

// AddRescueKey uploads a key for one visit to the rescue system, in place of any that an earlier visit has left.
func (c Cluster) AddRescueKey(ctx context.Context, publicKey string) (int64, error) {
	if err := c.RemoveRescueKey(ctx); err != nil {
		return 0, err
	}
	return c.ensureSSHKey(ctx, c.rescueKeyName(), publicKey)
}

// RemoveRescueKey undoes AddRescueKey.
func (c Cluster) RemoveRescueKey(ctx context.Context) error {
	keys, err := c.list(ctx, c.selector(), SSHKey)
	if err != nil {
		return err
	}
	return c.remove(ctx, slices.DeleteFunc(keys, func(key Resource) bool { return key.Name != c.rescueKeyName() })...)
}

// ShutDown asks a server's system to stop, and cuts the power if it does not.
func (c Cluster) ShutDown(ctx context.Context, node state.Node) error {
	server := &hcloud.Server{ID: node.ServerID}
	isOff := func() error {
		found, err := c.server(ctx, server.ID)
		if err == nil && found.Status != hcloud.ServerStatusOff {
			return errors.New("it still runs")
		}
		return err
	}
	if isOff() == nil {
		return nil
	}
	if err := c.act(ctx, func() (*hcloud.Action, error) { return started(c.api.Server.Shutdown(ctx, server)) }); err != nil {
		return serverError(err, "shut down", node)
	}
	if timing.Poll(ctx, 2*c.timing.ActionPoll, c.timing.Busy, isOff) == nil {
		return nil
	}
	return serverError(c.powerOff(ctx, server), "power off", node)
}

func (c Cluster) powerOff(ctx context.Context, server *hcloud.Server) error {
	return c.act(ctx, func() (*hcloud.Action, error) { return started(c.api.Server.Poweroff(ctx, server)) })
}

// BootDisk starts a server from its disk, wherever it stands between ShutDown and the rescue system.
func (c Cluster) BootDisk(ctx context.Context, node state.Node) error {
	err := c.settle(ctx, &hcloud.Server{ID: node.ServerID})
	if err != nil {
		return serverError(err, "read", node)
	}
	server, err := c.server(ctx, node.ServerID)
	if err == nil && server.RescueEnabled {
		err = c.act(ctx, func() (*hcloud.Action, error) { return started(c.api.Server.DisableRescue(ctx, server)) })
	}
	if err == nil && server.Status != hcloud.ServerStatusOff {
		err = c.powerOff(ctx, server)
	}
	if err == nil {
		err = c.powerOn(ctx, server)
	}
	return serverError(err, "boot the disk of", node)
}
