package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/state"
)

const badServerAdvice = "Hetzner could not deliver a working server. Try again later, or with another type or location."

// EnsureServer orders a node's server with its firewall and network, so both are there at first boot.
// A server whose disk will be overwritten stays off.
func (c Cluster) EnsureServer(ctx context.Context, cluster state.Cluster, node state.Node, userData string) (state.Server, error) {
	options := c.serverOptions(cluster, node, userData)
	var actions []*hcloud.Action
	server, adopted, err := ensure(ctx, c, order[hcloud.Server]{
		kind: Server, name: node.Name, find: c.api.Server.GetByName,
		labels: func(s *hcloud.Server) map[string]string { return s.Labels },
		create: func() (*hcloud.Server, error) {
			result, _, err := c.api.Server.Create(ctx, options)
			actions = append(result.NextActions, result.Action)
			return result.Server, err
		},
	})
	if err != nil {
		return state.Server{}, err
	}
	if adopted {
		err = c.settle(ctx, server)
	} else {
		err = c.actions.wait(ctx, actions...)
	}
	if err != nil {
		return state.Server{}, serverError(err, "create", node)
	}
	// The first answer was preliminary: it had no private address.
	if server, err = c.server(ctx, server.ID); err != nil {
		return state.Server{}, serverError(err, "read", node)
	}
	if len(server.PrivateNet) == 0 {
		return state.Server{}, fault.BadNodef(badServerAdvice, "server %s is not in the private network", node.Name)
	}
	return state.Server{ServerID: server.ID, Addresses: serverAddresses(server)}, nil
}

func (c Cluster) serverOptions(cluster state.Cluster, node state.Node, userData string) hcloud.ServerCreateOpts {
	pool, machine, infra := cluster.Pool(node), cluster.Machine(node), cluster.Infra
	return hcloud.ServerCreateOpts{
		Name:             node.Name,
		ServerType:       &hcloud.ServerType{Name: pool.Type},
		Image:            &hcloud.Image{ID: machine.ImageID},
		Location:         &hcloud.Location{Name: cluster.Spec.Location},
		SSHKeys:          []*hcloud.SSHKey{{ID: infra.SSHKeyID}},
		Networks:         []*hcloud.Network{{ID: infra.NetworkID}},
		Firewalls:        []*hcloud.ServerCreateFirewall{{Firewall: hcloud.Firewall{ID: infra.Firewalls[node.Role]}}},
		PlacementGroup:   &hcloud.PlacementGroup{ID: infra.PlacementGroups[node.PlacementGroup]},
		UserData:         userData,
		StartAfterCreate: new(machine.Disk == nil),
		Labels:           c.labels(pool.Labels, map[string]string{LabelPool: node.Pool, LabelRole: string(node.Role)}),
	}
}

func serverAddresses(server *hcloud.Server) state.Addresses {
	addresses := state.Addresses{PublicIPv4: server.PublicNet.IPv4.IP.String(), PrivateIPv4: server.PrivateNet[0].IP.String()}
	// Hetzner reports a /64, of which the server takes the first address.
	if prefix, ok := netip.AddrFromSlice(server.PublicNet.IPv6.IP); ok {
		addresses.PublicIPv6 = prefix.Next().String()
	}
	return addresses
}

// BootRescue starts a server that is off in the rescue system.
func (c Cluster) BootRescue(ctx context.Context, node state.Node, sshKeyID int64) error {
	server := &hcloud.Server{ID: node.ServerID, Status: hcloud.ServerStatusOff}
	if c.Repeat {
		err := c.settle(ctx, server)
		if err == nil {
			server, err = c.server(ctx, server.ID)
		}
		if err != nil || server.Status != hcloud.ServerStatusOff {
			return serverError(err, "read", node)
		}
	}
	if !server.RescueEnabled {
		if err := c.act(ctx, func() (*hcloud.Action, error) {
			result, _, err := c.api.Server.EnableRescue(ctx, server, hcloud.ServerEnableRescueOpts{
				Type: hcloud.ServerRescueTypeLinux64, SSHKeys: []*hcloud.SSHKey{{ID: sshKeyID}},
			})
			return result.Action, err
		}); err != nil {
			return serverError(err, "enable rescue on", node)
		}
	}
	return serverError(c.act(ctx, func() (*hcloud.Action, error) {
		action, _, err := c.api.Server.Poweron(ctx, server)
		return action, err
	}), "power on", node)
}

// RemoveServer deletes a node's server. It goes by name, since a create that failed may still have made one.
func (c Cluster) RemoveServer(ctx context.Context, name string) error {
	server, _, err := c.api.Server.GetByName(ctx, name)
	if err != nil || server == nil || !c.owns(server.Labels) {
		return explain(err, "look for server %s", name)
	}
	return c.remove(ctx, Resource{Kind: Server, ID: server.ID, Name: name})
}

var errServerGone = errors.New("it is gone")

func (c Cluster) server(ctx context.Context, id int64) (*hcloud.Server, error) {
	server, _, err := c.api.Server.GetByID(ctx, id)
	if err == nil && server == nil {
		return nil, errServerGone
	}
	return server, err
}

// settle waits for whatever an earlier attempt started on the server.
func (c Cluster) settle(ctx context.Context, server *hcloud.Server) error {
	actions, err := c.api.Server.Action.AllFor(ctx, server, running)
	if err != nil {
		return err
	}
	return c.actions.wait(ctx, actions...)
}

// serverError blames the server for what another server may not suffer.
func serverError(err error, verb string, node state.Node) error {
	_, actionFailed := errors.AsType[*actionError](err)
	if actionFailed || errors.Is(err, errServerGone) || hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
		return fault.BadNodef(badServerAdvice, "%w", fmt.Errorf("%s server %s: %w", verb, node.Name, err))
	}
	return explain(err, "%s server %s", verb, node.Name)
}
