package activities

import (
	"context"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/access"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/nodeos"
	"github.com/slipway/slipway/internal/remote"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/state"
)

// EnsureServer returns the node's server.
func (a *Activities) EnsureServer(ctx context.Context, in OnNode) (state.Server, error) {
	hetzner, err := a.hetzner(ctx, in.Cluster)
	if err != nil {
		return state.Server{}, err
	}
	login, err := access.To(a.key, in.Cluster, in.Node)
	if err != nil {
		return state.Server{}, err
	}
	userData, err := login.OS.UserData(nodeos.FirstBoot{Hostname: in.Node.Name, AuthorizedKey: login.OwnKey.Public(), HostKey: login.FirstHostKey})
	if err != nil {
		return state.Server{}, err
	}
	return hetzner.EnsureServer(ctx, in.Cluster, in.Node, userData)
}

// RemoveServer deletes the node's server, if it has one.
func (a *Activities) RemoveServer(ctx context.Context, in OnNode) error {
	hetzner, err := a.hetzner(ctx, in.Cluster)
	if err != nil {
		return err
	}
	return hetzner.RemoveServer(ctx, in.Node)
}

// BootRescue starts the server in the rescue system.
func (a *Activities) BootRescue(ctx context.Context, in OnNode) error {
	hetzner, err := a.hetzner(ctx, in.Cluster)
	if err != nil {
		return err
	}
	return hetzner.BootRescue(ctx, in.Node, in.Cluster.Infra.SSHKeyID)
}

// WriteDisk writes the node's image from the rescue system.
func (a *Activities) WriteDisk(ctx context.Context, in OnNode) error {
	write, err := nodeos.WriteDisk(*in.Cluster.Machine(in.Node).Disk)
	if err != nil {
		return err
	}
	rescue, err := a.rescueLogin(in)
	if err != nil {
		return err
	}
	return onHost(ctx, rescue, func(host *remote.Host) error {
		name, err := host.Query(ctx, script.Command("hostname"))
		if err != nil {
			return err
		}
		if name != nodeos.RescueHostname {
			return fault.BadNodef("Try again later, or in another location.", "the server booted its disk instead of the rescue system")
		}
		return host.Job(ctx, "write-disk", write)
	})
}

// LeaveRescue reboots into the new disk.
func (a *Activities) LeaveRescue(ctx context.Context, in OnNode) error {
	rescue, err := a.rescueLogin(in)
	if err != nil {
		return err
	}
	host, err := remote.Dial(ctx, rescue)
	if err == nil {
		defer host.Close()
		_, err = host.Query(ctx, nodeos.LeaveRescue())
	}
	// A reboot cuts off its own answer, and then looks like a server that is down. So after one more
	// try, the wait for the boot is left to tell.
	if activity.GetInfo(ctx).Attempt > 1 {
		return nil
	}
	return err
}

func (a *Activities) rescueLogin(in OnNode) (remote.Target, error) {
	login, err := access.To(a.key, in.Cluster, in.Node)
	login.User, login.HostKeys, login.Unpinned = nodeos.RescueUser, nil, true
	return login.Target, err
}
