package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
)

// A real node would be Ready and cut off from the other nodes' pods. Here the
// mistake shows at once.
var errPublicOverlay = errors.New("flannel is not on the private interface, so the firewall drops its traffic")

func checkFlannel(flannel process, node *corev1.Node) error {
	var config struct{ Network netip.Prefix }
	if err := json.Unmarshal([]byte(flannel.files["/etc/kube-flannel/net-conf.json"]), &config); err != nil {
		return fmt.Errorf("error parsing subnet config: %w", err)
	}
	podCIDR, err := netip.ParsePrefix(node.Spec.PodCIDR)
	if err != nil {
		return fmt.Errorf("node %q pod cidr not assigned", node.Name)
	}
	if !config.Network.Contains(podCIDR.Addr()) {
		return fmt.Errorf("subnet %q specified in the flannel net config doesn't contain %q PodCIDR of the %q node", config.Network, podCIDR, node.Name)
	}
	// An interface's name is never right, as it differs from server to server.
	private := flannel.kubelet.config.Host.Addresses().Private
	reachable, _ := netip.ParseAddr(flannel.flag("iface-can-reach"))
	if !private.IsValid() || !reachable.IsPrivate() && flannel.flag("iface") != private.String() {
		return errPublicOverlay
	}
	return nil
}
