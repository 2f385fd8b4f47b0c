package kubernetes

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A Member is one of etcd's.
type Member struct {
	ID uint64
	// Name is etcd's, which on k3s is the node's and a random suffix.
	Name, Node, PeerURL string
	// Healthy means that it runs, votes and has a quorum.
	Healthy, Learner, Leader bool
}

// EtcdMembers returns etcd's members, oldest first.
func (c *Cluster) EtcdMembers() (members []Member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.etcd.members() {
		learner := n == c.etcd.learner
		members = append(members, Member{
			ID: n.member.id, Name: n.member.name, Node: n.config.Name, PeerURL: n.url(etcdPeerPort),
			Healthy: n.isServing() && !learner && c.etcd.hasQuorum(), Learner: learner, Leader: n == c.etcd.leader,
		})
	}
	return members
}

// Members returns the names of the nodes that vote in etcd.
func (c *Cluster) Members() (names []string) {
	for _, member := range c.EtcdMembers() {
		if !member.Learner {
			names = append(names, member.Node)
		}
	}
	return names
}

// LostQuorum reports whether etcd was ever without a quorum, however briefly, since it first had
// one. That includes the restart of a lone control plane, and the cluster's deletion.
func (c *Cluster) LostQuorum() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.etcd.lostQuorum
}

// A PodInfo is what a test wants to know of a pod.
type PodInfo struct {
	Name string
	// Workload is its Deployment or DaemonSet, if it has one. Node is empty while it is unschedulable.
	Workload, Node     string
	Phase              corev1.PodPhase
	Ready, Terminating bool
}

// Pods returns the pods of a namespace, sorted by name.
func (c *Cluster) Pods(namespace string) (pods []PodInfo) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pod := range list[*corev1.Pod](c.store) {
		if pod.Namespace == namespace {
			pods = append(pods, PodInfo{pod.Name, workloadName(pod), pod.Spec.NodeName, pod.Status.Phase, isPodReady(pod), pod.DeletionTimestamp != nil})
		}
	}
	return pods
}

// CompletePod lets a pod's program end by itself, as a Job's does.
func (c *Cluster) CompletePod(namespace, name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	pod, exists := get[*corev1.Pod](c.store, namespace, name)
	if !exists {
		return fmt.Errorf("there is no pod %s/%s", namespace, name)
	}
	update(c.store, pod, func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodSucceeded
		pod.Status.Conditions = slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	})
	c.wake()
	return nil
}

// HangKubelet silences a node's kubelet until ResumeKubelet, whatever is restarted. Its server,
// its SSH and its etcd member go on. A new machine of the same name is not affected.
func (c *Cluster) HangKubelet(node string) error { return c.setHung(node, true) }

// ResumeKubelet undoes HangKubelet.
func (c *Cluster) ResumeKubelet(node string) error { return c.setHung(node, false) }

func (c *Cluster) setHung(node string, hung bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kubelets[node] == nil {
		return fmt.Errorf("no kubelet has registered the node %s", node)
	}
	c.kubelets[node].hung = hung
	c.wake()
	return nil
}
