package kubernetes

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/sim/hetzner"
)

const providerPrefix = "hcloud://"

var errNoCloud = errors.New("the Hetzner API does not answer")

// A cloudController is a running Hetzner cloud controller manager.
type cloudController struct {
	process
	token     string
	networkID int64
}

func (p *pass) newCloudController(started process) (cloudController, error) {
	ccm := cloudController{process: started, token: started.env["HCLOUD_TOKEN"]}
	network := started.env["HCLOUD_NETWORK"]
	switch {
	case p.world.options.Cloud == nil:
		return ccm, errNoCloud
	case started.flag("cloud-provider") != "hcloud":
		return ccm, errors.New("--cloud-provider must be hcloud")
	case started.env["HCLOUD_LOAD_BALANCERS_LOCATION"] != "" && started.env["HCLOUD_LOAD_BALANCERS_NETWORK_ZONE"] != "":
		return ccm, errors.New("invalid value for HCLOUD_LOAD_BALANCERS_LOCATION/HCLOUD_LOAD_BALANCERS_NETWORK_ZONE, only one of them can be set")
	case network == "":
		return ccm, notModelled("a cloud controller without HCLOUD_NETWORK")
	case started.env["HCLOUD_NETWORK_ROUTES_ENABLED"] != "false":
		return ccm, notModelled("the route controller: set HCLOUD_NETWORK_ROUTES_ENABLED=false")
	}
	var err error
	ccm.networkID, err = p.world.options.Cloud.FindNetwork(ccm.token, network)
	return ccm, err
}

func (p *pass) runCloudController() {
	running := p.processes(func(candidate process) bool { return candidate.program == cloudControllerProgram })
	if len(running) == 0 {
		return
	}
	ccm, err := p.newCloudController(running[0])
	if err != nil {
		return // Its token or network has gone since it started.
	}
	for _, node := range p.nodesLocked() {
		if slices.ContainsFunc(node.Spec.Taints, isUninitializedTaint) {
			p.initializeNode(ccm, node)
		}
		if !isReady(node) {
			p.deleteIfServerIsGone(ccm, node)
		}
	}
	p.runLoadBalancers(ccm)
}

// initializeNode matches a node to its server by name. The kubelet's address
// must be one that the controller finds on that server.
func (p *pass) initializeNode(ccm cloudController, node *corev1.Node) {
	server, err := p.world.options.Cloud.FindServer(ccm.token, node.Name)
	if err != nil {
		return
	}
	addresses := addressesOf(server, ccm.networkID)
	kubelet := p.kubelets[node.Name]
	isKubelets := func(address corev1.NodeAddress) bool { return address.Address == kubelet.config.address().String() }
	if kubelet == nil || kubelet.config.Host == nil || !slices.ContainsFunc(addresses, isKubelets) {
		return
	}
	update(p.store, node, func(node *corev1.Node) {
		node.Spec.ProviderID = fmt.Sprint(providerPrefix, server.ID)
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isUninitializedTaint)
		node.Status.Addresses = addresses
		node.Labels = labels.Merge(node.Labels, labels.Set{
			corev1.LabelInstanceTypeStable:       server.ServerType,
			corev1.LabelTopologyRegion:           server.Location,
			"instance.hetzner.cloud/provided-by": "cloud",
		})
	})
}

func addressesOf(server hetzner.Machine, networkID int64) []corev1.NodeAddress {
	addresses := []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: server.Name}}
	if server.PublicIPv4.IsValid() {
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: server.PublicIPv4.String()})
	}
	if server.Private != nil && server.Private.NetworkID == networkID {
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: server.Private.IP.String()})
	}
	return addresses
}

// deleteIfServerIsGone looks again and again, since the cloud tells nobody of a deletion.
func (p *pass) deleteIfServerIsGone(ccm cloudController, node *corev1.Node) {
	id, initialized := serverIDOf(node)
	if !initialized {
		return
	}
	if server, err := p.world.options.Cloud.FindServer(ccm.token, node.Name); err != nil || server.ID != id {
		p.deleteLocked(node, nil)
	}
	p.wakeAt(p.now.Add(p.world.pollInterval()))
}

func serverIDOf(node *corev1.Node) (id int64, ok bool) {
	text, ok := strings.CutPrefix(node.Spec.ProviderID, providerPrefix)
	id, err := strconv.ParseInt(text, 10, 64)
	return id, ok && err == nil
}
