package kubernetes

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// What k3s's pkg/etcd/member_controller.go reads and writes on a server's Node.
const (
	memberFinalizer         = "wrangler.cattle.io/managed-etcd-controller"
	memberNameAnnotation    = "etcd.k3s.cattle.io/node-name"
	memberAddressAnnotation = "etcd.k3s.cattle.io/node-address"
	removeAnnotation        = "etcd.k3s.cattle.io/remove"
	removedAnnotation       = "etcd.k3s.cattle.io/removed-node-name"
)

// markAsMember ties a k3s server's Node to its etcd member, which is a new one if it has joined again.
func (n *Node) markAsMember(node *corev1.Node) {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, memberNameAnnotation, n.member.name)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, memberAddressAnnotation, n.config.address().String())
	if _, wasRemoved := node.Annotations[removedAnnotation]; wasRemoved {
		delete(node.Annotations, removedAnnotation)
		node.Annotations[removeAnnotation] = "false"
	}
	if !slices.Contains(node.Finalizers, memberFinalizer) {
		node.Finalizers = append(node.Finalizers, memberFinalizer)
	}
}

// runMemberController removes the member of a Node that is deleted or annotated. While
// etcd refuses, the Node stays.
func (p *pass) runMemberController() {
	for _, node := range p.nodesLocked() {
		name, deleted := node.Annotations[memberNameAnnotation], node.DeletionTimestamp != nil
		annotated := name != "" && strings.EqualFold(node.Annotations[removeAnnotation], "true")
		if !slices.Contains(node.Finalizers, memberFinalizer) || !deleted && !annotated {
			continue
		}
		members := filtered(p.etcd.members(), func(member *Node) bool { return member.member.name == name })
		if len(members) > 0 && p.removeMemberLocked(p.etcd.leader, members[0].member.id, p.healthIntervalAgo()) != nil {
			p.wakeAt(p.now.Add(p.world.pollInterval()))
			continue
		}
		node = clone(node)
		if deleted {
			node.Finalizers = slices.DeleteFunc(node.Finalizers, func(finalizer string) bool { return finalizer == memberFinalizer })
		} else {
			node.Annotations[removedAnnotation] = name
			delete(node.Annotations, memberNameAnnotation)
			delete(node.Annotations, memberAddressAnnotation)
		}
		p.store.put(node)
		p.removeIfReleasedLocked(node)
	}
}

func passwordSecret(node string) *corev1.Secret {
	return &corev1.Secret{
		Namespace: metav1.NamespaceSystem, Name: node + ".node-password.k3s",
		Type: "k3s.cattle.io/node-password",
	}
}

// checkPasswordLocked gives a name to the first machine that asks for it, until its Node or its Secret is deleted.
func (c *Cluster) checkPasswordLocked(config NodeConfig) error {
	secret, hash := passwordSecret(config.Name), fmt.Sprintf("%x", sha256.Sum256([]byte(config.Password)))
	stored, exists := get[*corev1.Secret](c.store, secret.Namespace, secret.Name)
	if !exists {
		secret.Data = map[string][]byte{"hash": []byte(hash)}
		c.store.put(secret)
	} else if string(stored.Data["hash"]) != hash {
		return fmt.Errorf("node password rejected, duplicate hostname %q or contents of '/etc/rancher/node/password' may not match", config.Name)
	}
	return nil
}
