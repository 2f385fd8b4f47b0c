package harness

import (
	"crypto/ed25519"
	"net"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

var location = &hcloud.Location{Name: "fsn1"}

// AddNeighbours fills the project with what a careless clean-up would take too: resources that are
// empty, named almost like the cluster's, or labelled by another cluster or its controllers.
// It returns the project as it is then.
func (w *World) AddNeighbours() Snapshot {
	w.t.Helper()
	ctx := w.t.Context()
	sibling := map[string]string{"slipway/cluster": w.Name + "-2", "slipway/id": "another"}
	controller := map[string]string{"hcloud-ccm/service-uid": "another"}

	_, addresses, _ := net.ParseCIDR("10.0.0.0/16")
	network, _, err := w.Cloud.Network.Create(ctx, hcloud.NetworkCreateOpts{
		Name: w.Name + "-2", Labels: sibling, IPRange: addresses,
		Subnets: []hcloud.NetworkSubnet{{Type: hcloud.NetworkSubnetTypeCloud, IPRange: addresses, NetworkZone: hcloud.NetworkZoneEUCentral}},
	})
	require.NoError(w.t, err)
	_, _, err = w.Cloud.PlacementGroup.Create(ctx, hcloud.PlacementGroupCreateOpts{Name: w.Name + "-web-9", Type: hcloud.PlacementGroupTypeSpread})
	require.NoError(w.t, err)
	_, _, err = w.Cloud.Firewall.Create(ctx, hcloud.FirewallCreateOpts{Name: w.Name + "-workers"})
	require.NoError(w.t, err)
	_, _, err = w.Cloud.SSHKey.Create(ctx, hcloud.SSHKeyCreateOpts{Name: w.Name + "-2", Labels: sibling, PublicKey: w.newPublicKey()})
	require.NoError(w.t, err)
	certificate, _, err := w.Cloud.Certificate.CreateCertificate(ctx, hcloud.CertificateCreateOpts{
		Name: w.Name, Labels: controller, Type: hcloud.CertificateTypeManaged, DomainNames: []string{"example.com"},
	})
	w.settle(err, certificate.Action)
	volume, _, err := w.Cloud.Volume.Create(ctx, hcloud.VolumeCreateOpts{
		Name: w.Name + "-data", Labels: map[string]string{"managed-by": "csi-driver"}, Size: 10, Location: location,
	})
	w.settle(err, volume.Action)
	w.AddLoadBalancer(w.Name+"-api-2", network, controller)
	w.AddServer(w.Name + "-web-999")
	return w.Snapshot()
}

// AddServer makes a running server that is not slipway's.
func (w *World) AddServer(name string) *hcloud.Server {
	w.t.Helper()
	made, _, err := w.Cloud.Server.Create(w.t.Context(), hcloud.ServerCreateOpts{
		Name: name, ServerType: &hcloud.ServerType{Name: "cpx22"}, Image: &hcloud.Image{Name: "debian-13"}, Location: location,
	})
	w.settle(err, append(made.NextActions, made.Action)...)
	return made.Server
}

// AddLoadBalancer makes a load balancer that is not slipway's.
func (w *World) AddLoadBalancer(name string, network *hcloud.Network, labels map[string]string) *hcloud.LoadBalancer {
	w.t.Helper()
	made, _, err := w.Cloud.LoadBalancer.Create(w.t.Context(), hcloud.LoadBalancerCreateOpts{
		Name: name, Labels: labels, LoadBalancerType: &hcloud.LoadBalancerType{Name: "lb11"}, Location: location, Network: network,
	})
	w.settle(err, made.Action)
	return made.LoadBalancer
}

// PowerOff cuts the power of a server.
func (w *World) PowerOff(id int64) {
	w.t.Helper()
	action, _, err := w.Cloud.Server.Poweroff(w.t.Context(), &hcloud.Server{ID: id})
	w.settle(err, action)
}

// RemoveServer deletes a server.
func (w *World) RemoveServer(id int64) {
	w.t.Helper()
	deleted, _, err := w.Cloud.Server.DeleteWithResult(w.t.Context(), &hcloud.Server{ID: id})
	require.NoError(w.t, err)
	w.settle(nil, deleted.Action)
}

// RemoveLoadBalancer deletes a load balancer.
func (w *World) RemoveLoadBalancer(id int64) {
	w.t.Helper()
	deleted, _, err := w.Cloud.LoadBalancer.DeleteWithResult(w.t.Context(), &hcloud.LoadBalancer{ID: id})
	w.settle(err, deleted.Action)
}

// settle requires a request and its actions to succeed.
func (w *World) settle(err error, actions ...*hcloud.Action) {
	w.t.Helper()
	require.NoError(w.t, err)
	require.NoError(w.t, w.Cloud.Action.WaitFor(w.t.Context(), actions...))
}

func (w *World) newPublicKey() string {
	public, _, err := ed25519.GenerateKey(nil)
	require.NoError(w.t, err)
	key, err := ssh.NewPublicKey(public)
	require.NoError(w.t, err)
	return string(ssh.MarshalAuthorizedKey(key))
}
