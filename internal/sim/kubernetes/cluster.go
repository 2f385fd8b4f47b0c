package kubernetes

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"slices"
	"sync"
)

var errNoQuorum = fmt.Errorf("%w: etcdserver: no leader", ErrUnavailable)

// A Cluster is what one founding made.
type Cluster struct {
	world                     *Clusters
	config                    ClusterConfig
	serverCA, clientCA        *authority
	serverSecret, agentSecret string

	mu   sync.Mutex
	etcd etcd
}

func newCluster(world *Clusters, config ClusterConfig) (c *Cluster, err error) {
	c = &Cluster{world: world, config: config}
	if c.serverCA, err = loadAuthority("server-ca", config.ServerCA); err != nil {
		return nil, err
	}
	return c, c.loadTokens()
}

func (c *Cluster) admit(config NodeConfig, controlPlane bool) (n *Node, err error) {
	n = &Node{cluster: c, config: config, controlPlane: controlPlane}
	if !controlPlane {
		return n, nil
	}
	if n.certificate, err = c.serverCA.issueServer(slices.Concat(c.config.SANs, config.SANs, []string{config.address().String()})); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return n, c.etcd.add(n)
}

func (c *Cluster) serves(certificate *x509.Certificate) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.etcd.voters, func(n *Node) bool { return bytes.Equal(n.certificate.Certificate[0], certificate.Raw) })
}

func (c *Cluster) registerLocked(n *Node) error   { n.running = true; return nil }
func (c *Cluster) wake()                          {}
func (c *Cluster) runControllers(context.Context) {}

type api struct{ node *Node }

func (api) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusNotImplemented)
}
