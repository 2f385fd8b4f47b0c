package kubernetes

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

var errOtherEtcd = errors.New("cluster ID mismatch: etcd was restored elsewhere, so delete server/db here and join again")

// RestoreConfig is what k3s server --cluster-reset has read.
type RestoreConfig struct {
	Snapshot []byte
	// Token is as written in the configuration.
	Token  string
	Shared map[string]string
}

// Restore takes the cluster that a snapshot came from back to it, with the returned, stopped node as
// etcd's only member. The old members cannot start again.
func (cs *Clusters) Restore(restore RestoreConfig, config NodeConfig) (*Node, error) {
	token, err := parseK3sToken(restore.Token)
	if err := errors.Join(err, config.validate()); err != nil {
		return nil, err
	}
	saved, err := openSnapshot(restore.Snapshot, token.secret)
	if err != nil {
		return nil, err
	}
	origins := filtered(cs.All(), func(c *Cluster) bool { return c.id == saved.Cluster })
	if len(origins) == 0 {
		return nil, notModelled("a snapshot from another world")
	}
	if err := origins[0].checkShared(restore.Shared); err != nil {
		return nil, errors.Join(err, notModelled("a restore with other settings than the snapshot's"))
	}
	return origins[0].restore(saved, config)
}

func (c *Cluster) restore(saved backup, config NodeConfig) (*Node, error) {
	objects, err := saved.load()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.ContainsFunc(c.etcd.members(), (*Node).isServing) {
		return nil, notModelled("a restore while an old member runs, which splits the cluster in two")
	}
	c.store, c.etcd = objects, etcd{id: rand.Uint64(), lostQuorum: true}
	node := &Node{cluster: c, config: config, current: config, controlPlane: true, apiVersion: config.Version, servedVersion: saved.Version}
	node.member = c.newMembershipLocked(config.Name)
	// k3s forgets this server's password, as the machine may be a new one.
	c.store.remove(passwordSecret(config.Name))
	c.matchKubeletsLocked()
	c.matchSandboxesLocked()
	clear(c.rollouts)
	clear(c.jobs)
	return node, c.etcd.add(node)
}

// load goes back to the snapshot's revision, as etcd does.
func (b backup) load() (*store, error) {
	s := newStore()
	s.history, s.compacted = make([]event, b.Revision), b.Revision
	for _, text := range b.Objects {
		object, err := decode(text)
		if err != nil {
			return nil, err
		}
		k := kindOf(object)
		s.objects[k][keyOf(object)], s.sorted[k] = object, append(s.sorted[k], object)
	}
	return s, nil
}

// matchKubeletsLocked leaves every Node as it was for one grace period, even if its machine is long gone.
// A kubelet whose Node is missing registers only when it starts again.
func (c *Cluster) matchKubeletsLocked() {
	known := maps.Clone(c.kubelets)
	clear(c.kubelets)
	for _, node := range c.nodesLocked() {
		kubelet := known[node.Name]
		if kubelet == nil {
			gone := NodeConfig{Name: node.Name, Version: node.Status.NodeInfo.KubeletVersion}
			kubelet = &Node{cluster: c, config: gone, current: gone}
		}
		kubelet.silentSince = time.Time{}
		c.kubelets[node.Name] = kubelet
	}
}

// matchSandboxesLocked keeps the containers of the pods that the snapshot knows.
func (c *Cluster) matchSandboxesLocked() {
	kept := map[types.UID]*sandbox{}
	for _, pod := range list[*corev1.Pod](c.store) {
		box := &sandbox{published: podState{ready: isPodReady(pod)}}
		if old := c.sandboxes[pod.UID]; old != nil {
			box.kubelet, box.bootID, box.processes, box.startedAt = old.kubelet, old.bootID, old.processes, old.startedAt
		}
		kept[pod.UID] = box
	}
	c.sandboxes = kept
}
