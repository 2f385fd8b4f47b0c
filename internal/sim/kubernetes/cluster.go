package kubernetes

import (
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

var errNoQuorum = fmt.Errorf("%w: etcdserver: no leader", ErrUnavailable)

// A Cluster is what one founding made.
type Cluster struct {
	world                      *Clusters
	id                         string
	config                     ClusterConfig
	serverCA, clientCA, etcdCA *authority
	serverSecret, agentSecret  string
	wakeUp                     chan struct{}

	mu        sync.Mutex
	etcd      etcd
	store     *store
	issued    map[string]*Node // by the DER of their API's certificate
	kubelets  map[string]*Node // by the name of their Node object
	skew      error
	sandboxes map[types.UID]*sandbox
	rollouts  map[types.UID]*rollout
	jobs      map[types.UID]*job
}

func newCluster(world *Clusters, config ClusterConfig, version string) (*Cluster, error) {
	c := &Cluster{
		world:     world,
		id:        string(newUID()),
		config:    withDefaultRanges(config),
		wakeUp:    make(chan struct{}, 1),
		store:     newStore(),
		etcd:      etcd{id: rand.Uint64()},
		issued:    map[string]*Node{},
		kubelets:  map[string]*Node{},
		sandboxes: map[types.UID]*sandbox{},
		rollouts:  map[types.UID]*rollout{},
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
	return c, c.installBundled(version)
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
	if c.etcdCA, err = loadAuthority("etcd-ca", c.config.EtcdCA); err != nil {
		return fmt.Errorf("load etcd's CA: %w", err)
	}
	if c.config.Distribution == Kubeadm {
		c.clientCA = c.serverCA
	} else if c.clientCA, err = loadAuthority("client-ca", c.config.ClientCA); err != nil {
		return fmt.Errorf("load the client CA: %w", err)
	}
	return nil
}

// serverWith returns the control plane that serves a certificate, or nil. The
// issuer cannot tell, as two clusters may have been given one CA.
func (c *Cluster) serverWith(certificate *x509.Certificate) *Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.issued[string(certificate.Raw)]
}
