package kubernetes

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// admit lets in a node that has shown a good token, or the founder.
func (c *Cluster) admit(config NodeConfig, controlPlane bool) (node *Node, err error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	node = &Node{cluster: c, config: config, controlPlane: controlPlane}
	if controlPlane {
		if node.certificate, err = c.serverCA.issueServer(c.serverNames(config)); err != nil {
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if founded := len(c.etcd.voters) > 0; founded && !c.etcd.hasQuorum() {
		return nil, errNoQuorum
	}
	if err := c.claimNameLocked(config); err != nil {
		return nil, err
	}
	if controlPlane {
		if err := c.etcd.add(node); err != nil {
			return nil, err
		}
		c.issued = append(c.issued, node.certificate.Certificate[0])
	}
	return node, nil
}

// serverNames returns the names in a control plane's certificate.
func (c *Cluster) serverNames(node NodeConfig) []string {
	names := slices.Concat(c.config.SANs, node.SANs, []string{
		node.Name, node.address().String(), c.config.ServiceCIDR.Addr().Next().String(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
	})
	if c.config.Distribution == K3s {
		names = append(names, "localhost", "127.0.0.1")
	}
	if host, _, err := net.SplitHostPort(c.config.Endpoint); err == nil {
		names = append(names, host)
	}
	return names
}

// claimNameLocked refuses a machine that uses the name of another.
func (c *Cluster) claimNameLocked(config NodeConfig) error {
	if c.config.Distribution == Kubeadm {
		if node, ok := get[*corev1.Node](c.store, "", config.Name); ok && isReady(node) {
			return fmt.Errorf("a Node with name %q and status \"Ready\" already exists in the cluster", config.Name)
		}
		return nil
	}
	if c.passwords[config.Host] == "" {
		c.passwords[config.Host] = rand.Text()
	}
	password, name := c.passwords[config.Host], passwordSecret(config.Name)
	secret, ok := get[*corev1.Secret](c.store, metav1.NamespaceSystem, name)
	if !ok {
		c.store.put(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name},
			Data:       map[string][]byte{"hash": []byte(password)},
		})
	} else if string(secret.Data["hash"]) != password {
		return fmt.Errorf("node password rejected, duplicate hostname %q", config.Name)
	}
	return nil
}

func passwordSecret(node string) string { return node + ".node-password.k3s" }

// validate refuses what would make the kubelet exit.
func (config NodeConfig) validate() error {
	if problems := validation.IsDNS1123Subdomain(config.Name); len(problems) > 0 {
		return fmt.Errorf("invalid node name %q: %s", config.Name, problems[0])
	}
	own, address := config.Host.Addresses(), config.address()
	if !address.IsValid() || address != own.Public && address != own.Private {
		return fmt.Errorf("node IP %q not found in the host's network interfaces", address)
	}
	for _, key := range slices.Sorted(maps.Keys(config.Labels)) {
		if !kubeletMaySet(key) {
			return fmt.Errorf("unknown 'kubernetes.io' or 'k8s.io' label specified with --node-labels: %s", key)
		}
	}
	return metavalidation.ValidateLabels(config.Labels, field.NewPath("node-labels")).ToAggregate()
}

// kubeletMaySet reports whether a kubelet may give its own node a label.
func kubeletMaySet(key string) bool {
	prefix, _, hasPrefix := strings.Cut(key, "/")
	under := func(domain string) bool { return hasPrefix && strings.HasSuffix("."+prefix, "."+domain) }
	wellKnown := []string{
		corev1.LabelHostname, corev1.LabelArchStable, corev1.LabelOSStable,
		corev1.LabelTopologyRegion, corev1.LabelTopologyZone,
	}
	reserved := under("kubernetes.io") || under("k8s.io")
	return !reserved || under("kubelet.kubernetes.io") || under("node.kubernetes.io") || slices.Contains(wellKnown, key)
}
