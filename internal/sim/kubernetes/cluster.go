package kubernetes

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/sim/vnet"
)

var errNoQuorum = fmt.Errorf("%w: etcdserver: no leader", ErrUnavailable)

// A Cluster is what one founding made.
type Cluster struct {
	world                     *Clusters
	config                    ClusterConfig
	version                   string
	serverCA, clientCA        *authority
	serverSecret, agentSecret string
	wakeUp                    chan struct{}

	mu        sync.Mutex
	etcd      etcd
	store     *store
	issued    [][]byte              // the API's certificates, as DER
	passwords map[*vnet.Host]string // what k3s keeps in /etc/rancher/node/password
	kubelets  map[string]*Node      // by the name of their Node object
	workloads map[types.UID]*workload
	jobs      map[types.UID]*job
}

func newCluster(world *Clusters, config ClusterConfig, version string) (*Cluster, error) {
	c := &Cluster{
		world:     world,
		config:    withDefaultRanges(config),
		version:   version,
		wakeUp:    make(chan struct{}, 1),
		store:     newStore(),
		passwords: map[*vnet.Host]string{},
		kubelets:  map[string]*Node{},
		workloads: map[types.UID]*workload{},
		jobs:      map[types.UID]*job{},
	}
	if c.config.PodCIDR.Overlaps(c.config.ServiceCIDR) {
		return nil, errors.New("the pod range overlaps the service range")
	}
	if err := c.loadAuthorities(); err != nil {
		return nil, err
	}
	if err := c.loadTokens(); err != nil {
		return nil, err
	}
	return c, c.installBundled()
}

func withDefaultRanges(config ClusterConfig) ClusterConfig {
	pods, services := netip.Prefix{}, netip.MustParsePrefix("10.96.0.0/12")
	if config.Distribution == K3s {
		pods, services = netip.MustParsePrefix("10.42.0.0/16"), netip.MustParsePrefix("10.43.0.0/16")
	}
	if !config.PodCIDR.IsValid() {
		config.PodCIDR = pods
	}
	if !config.ServiceCIDR.IsValid() {
		config.ServiceCIDR = services
	}
	return config
}

func (c *Cluster) loadAuthorities() (err error) {
	if c.serverCA, err = loadAuthority("server-ca", c.config.ServerCA); err != nil {
		return fmt.Errorf("load the server CA: %w", err)
	}
	if c.config.Distribution == Kubeadm {
		c.clientCA = c.serverCA
	} else if c.clientCA, err = loadAuthority("client-ca", c.config.ClientCA); err != nil {
		return fmt.Errorf("load the client CA: %w", err)
	}
	return nil
}

// serves reports whether a certificate is that of one of the cluster's API
// servers. The issuer cannot tell, as two clusters may have been given one CA.
func (c *Cluster) serves(certificate *x509.Certificate) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.issued, func(der []byte) bool { return bytes.Equal(der, certificate.Raw) })
}
