package addons

import (
	"fmt"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/state"
)

var flannel = Addon{Name: "flannel", patches: func(c state.Cluster) []types.Patch {
	agent := kube.Workload{Kind: "DaemonSet", Namespace: "kube-flannel", Name: "kube-flannel-ds"}
	return []types.Patch{
		setConfig(agent.Namespace, "kube-flannel-cfg", "net-conf.json", fmt.Sprintf(`{"Network": %q, "Backend": {"Type": "vxlan"}}`, c.Ranges.Pods)),
		// Left alone, flannel takes the public interface, where the firewall drops its traffic.
		appendArg(agent, "kube-flannel", "--iface-can-reach="+c.Ranges.Gateway().String()),
	}
}}
