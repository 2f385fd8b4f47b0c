package distro

import (
	"cmp"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"

	"github.com/slipway/slipway/internal/sim/kubernetes"
)

func (k *k3sRun) found(shared map[string]string) (*member, error) {
	s, secrets := k.settings, secretFiles{}
	authorities := map[string]kubernetes.KeyPair{}
	for _, name := range []string{"server-ca", "client-ca", "request-header-ca", "etcd/server-ca", "etcd/peer-ca"} {
		ca, err := loadCA(k.process.Files, k3sTLSDir+name, secrets)
		if err != nil {
			return nil, err
		}
		authorities[name] = ca
	}
	pods, services, err := parseRanges(shared["cluster-cidr"], shared["service-cidr"])
	if err := errors.Join(err, k.loadServiceKey(secrets)); err != nil {
		return nil, err
	}
	if dns, err := netip.ParseAddr(s.text("cluster-dns")); len(s["cluster-dns"]) > 0 && (err != nil || !services.Contains(dns)) {
		return nil, fmt.Errorf("cluster-dns %s is not an address in service-cidr %s", s.text("cluster-dns"), services)
	}
	return k.World.found(kubernetes.ClusterConfig{
		Distribution: kubernetes.K3s,
		ServerCA:     authorities["server-ca"], ClientCA: authorities["client-ca"], EtcdCA: authorities["etcd/server-ca"],
		SQLite:  shared[datastoreKey] != "",
		PodCIDR: pods, ServiceCIDR: services, Shared: shared,
		Token: cmp.Or(s.text("token"), rand.Text()), AgentToken: s.text("agent-token"),
		BundledCNI:             s.text("flannel-backend") != "none",
		BundledCloudController: !s.isOn("disable-cloud-controller"),
	}, k.node, secrets)
}

func (k *k3sRun) loadServiceKey(secrets secretFiles) error {
	const file = k3sTLSDir + "service.key"
	if !k.process.Files.Exists(file) {
		return nil
	}
	if err := secrets.read(k.process.Files, file); err != nil {
		return err
	}
	block, _ := pem.Decode(secrets[file])
	if _, err := x509.ParsePKCS1PrivateKey(cmp.Or(block, &pem.Block{}).Bytes); err != nil {
		return fmt.Errorf("%s is not an RSA key in PKCS#1: %w", file, err)
	}
	return nil
}

func parseRanges(podText, serviceText string) (pods, services netip.Prefix, err error) {
	pods, podErr := netip.ParsePrefix(podText)
	services, serviceErr := netip.ParsePrefix(serviceText)
	if err := errors.Join(podErr, serviceErr); err != nil {
		return pods, services, fmt.Errorf("the pod and service ranges must be one CIDR each: %w", err)
	}
	if pods.Overlaps(services) {
		return pods, services, fmt.Errorf("the pod range %s overlaps the service range %s", pods, services)
	}
	return pods, services, nil
}
