package kubernetes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// admit lets in a node that has shown a good token, or the founder.
func (c *Cluster) admit(config NodeConfig, controlPlane bool) (*Node, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	node := &Node{cluster: c, config: config, current: config, controlPlane: controlPlane, apiVersion: config.Version}
	c.mu.Lock()
	defer c.mu.Unlock()
	if founded := len(c.etcd.voters) > 0; founded && !c.etcd.hasQuorum() {
		return nil, errNoQuorum
	}
	if err := c.checkNewcomerLocked(node); err != nil {
		return nil, err
	}
	if controlPlane {
		node.member = c.newMembershipLocked(config.Name)
		if err := c.etcd.add(node); err != nil {
			return nil, err
		}
	}
	return node, nil
}

// checkNewcomerLocked refuses a machine that uses the name of another, and what else its distribution would.
func (c *Cluster) checkNewcomerLocked(newcomer *Node) error {
	if c.config.Distribution == K3s {
		return c.checkPasswordLocked(newcomer.config)
	}
	if node, ok := get[*corev1.Node](c.store, "", newcomer.config.Name); ok && isReady(node) {
		return fmt.Errorf("a Node with name %q and status \"Ready\" already exists in the cluster", node.Name)
	}
	return c.configureByKubeadmLocked(newcomer)
}

// validate refuses what would make the kubelet exit.
func (config NodeConfig) validate() error {
	if problems := validation.IsDNS1123Subdomain(config.Name); len(problems) > 0 {
		return fmt.Errorf("invalid node name %q: %s", config.Name, problems[0])
	}
	own, address := config.Host.Addresses(), config.address()
	if !address.IsValid() || address != own.Public && address != own.Private {
		return fmt.Errorf("node IP %q not found in the host's network interfaces", address)
	}
	return ValidateKubeletLabels(config.Labels)
}

// kubeletLabels are those under kubernetes.io and k8s.io that a kubelet may set, besides two whole namespaces.
var kubeletLabels = strings.Fields(`kubernetes.io/arch kubernetes.io/hostname kubernetes.io/os beta.kubernetes.io/arch
	beta.kubernetes.io/instance-type beta.kubernetes.io/os failure-domain.beta.kubernetes.io/region
	failure-domain.beta.kubernetes.io/zone topology.kubernetes.io/region topology.kubernetes.io/zone`)

// ValidateKubeletLabels refuses the labels that a kubelet may not give its own node.
func ValidateKubeletLabels(labels map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		prefix, _, hasPrefix := strings.Cut(key, "/")
		under := func(domain string) bool { return hasPrefix && strings.HasSuffix("."+prefix, "."+domain) }
		allowed := slices.Contains(kubeletLabels, key) || under("kubelet.kubernetes.io") || under("node.kubernetes.io")
		if (under("kubernetes.io") || under("k8s.io")) && !allowed {
			return fmt.Errorf("unknown 'kubernetes.io' or 'k8s.io' label specified with --node-labels: %s", key)
		}
	}
	return metavalidation.ValidateLabels(labels, field.NewPath("node-labels")).ToAggregate()
}
