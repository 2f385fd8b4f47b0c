package cloud

import (
	"context"
	"net"
	"net/netip"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// EnsureNetwork makes the private network with its subnet, labelled with the engine in charge.
func (c Cluster) EnsureNetwork(ctx context.Context, ranges state.Ranges, zone, owner string) (int64, error) {
	network, _, err := ensure(ctx, c, order[hcloud.Network]{
		kind: Network, name: c.Name, find: c.api.Network.GetByName,
		labels: func(n *hcloud.Network) map[string]string { return n.Labels },
		create: func() (*hcloud.Network, error) {
			network, _, err := c.api.Network.Create(ctx, hcloud.NetworkCreateOpts{
				Name:    c.Name,
				IPRange: ipNet(ranges.Network),
				Subnets: []hcloud.NetworkSubnet{{Type: hcloud.NetworkSubnetTypeCloud, IPRange: ipNet(ranges.Subnet), NetworkZone: hcloud.NetworkZone(zone)}},
				Labels:  c.labels(map[string]string{LabelOwner: owner}),
			})
			return network, err
		},
	})
	if err != nil {
		return 0, err
	}
	return network.ID, c.protectIfAsked(ctx, networkResource(network))
}

func (c Cluster) networks(ctx context.Context) ([]*hcloud.Network, error) {
	networks, err := c.api.Network.AllWithOpts(ctx, hcloud.NetworkListOpts{ListOpts: selecting(c.selector())})
	return networks, explain(err, "look for the network")
}

func (c Cluster) firewallName(role spec.Role) string { return c.Name + "-" + string(role) }

// firewallRules are all that a role admits. Traffic between nodes takes the private network, which no firewall covers.
func firewallRules(role spec.Role) []hcloud.FirewallRule {
	rules := []hcloud.FirewallRule{allow("ICMP", hcloud.FirewallRuleProtocolICMP, nil), allow("SSH", hcloud.FirewallRuleProtocolTCP, new("22"))}
	if role == spec.ControlPlane {
		rules = append(rules, allow("Kubernetes API", hcloud.FirewallRuleProtocolTCP, new(strconv.Itoa(state.APIPort))))
	}
	return rules
}

// EnsureFirewall makes a role's firewall.
func (c Cluster) EnsureFirewall(ctx context.Context, role spec.Role) (int64, error) {
	name := c.firewallName(role)
	firewall, _, err := ensure(ctx, c, order[hcloud.Firewall]{
		kind: Firewall, name: name, find: c.api.Firewall.GetByName,
		labels: func(f *hcloud.Firewall) map[string]string { return f.Labels },
		create: func() (*hcloud.Firewall, error) {
			result, _, err := c.api.Firewall.Create(ctx, hcloud.FirewallCreateOpts{Name: name, Rules: firewallRules(role), Labels: c.labels()})
			if err != nil {
				return nil, err
			}
			return result.Firewall, c.actions.wait(ctx, result.Actions...)
		},
	})
	if err != nil {
		return 0, err
	}
	return firewall.ID, nil
}

func allow(description string, protocol hcloud.FirewallRuleProtocol, port *string) hcloud.FirewallRule {
	anywhere := []net.IPNet{*ipNet(netip.MustParsePrefix("0.0.0.0/0")), *ipNet(netip.MustParsePrefix("::/0"))}
	return hcloud.FirewallRule{Description: &description, Direction: hcloud.FirewallRuleDirectionIn, Protocol: protocol, Port: port, SourceIPs: anywhere}
}

// EnsurePlacementGroup makes a group whose servers Hetzner keeps on different hosts.
func (c Cluster) EnsurePlacementGroup(ctx context.Context, name string) (int64, error) {
	group, _, err := ensure(ctx, c, order[hcloud.PlacementGroup]{
		kind: PlacementGroup, name: name, find: c.api.PlacementGroup.GetByName,
		labels: func(g *hcloud.PlacementGroup) map[string]string { return g.Labels },
		create: func() (*hcloud.PlacementGroup, error) {
			result, _, err := c.api.PlacementGroup.Create(ctx, hcloud.PlacementGroupCreateOpts{Name: name, Type: hcloud.PlacementGroupTypeSpread, Labels: c.labels()})
			if err != nil {
				return nil, err
			}
			return result.PlacementGroup, c.actions.wait(ctx, result.Action)
		},
	})
	if err != nil {
		return 0, err
	}
	return group.ID, nil
}

// EnsureSSHKey uploads the login key. The rescue system needs it, and without one Hetzner mails out a root password.
func (c Cluster) EnsureSSHKey(ctx context.Context, publicKey string) (int64, error) {
	return c.ensureSSHKey(ctx, c.Name, publicKey)
}

func (c Cluster) ensureSSHKey(ctx context.Context, name, publicKey string) (int64, error) {
	key, _, err := ensure(ctx, c, order[hcloud.SSHKey]{
		kind: SSHKey, name: name, find: c.api.SSHKey.GetByName,
		labels: func(k *hcloud.SSHKey) map[string]string { return k.Labels },
		create: func() (*hcloud.SSHKey, error) {
			key, _, err := c.api.SSHKey.Create(ctx, hcloud.SSHKeyCreateOpts{Name: name, PublicKey: publicKey, Labels: c.labels()})
			return key, err
		},
	})
	if err != nil {
		return 0, err
	}
	return key.ID, nil
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}
