package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/timing"
)

// Kured reboots nodes, one at a time, under a lock that is an annotation on it.
var Kured = Workload{Kind: "DaemonSet", Namespace: "kube-system", Name: "kured"}

const (
	rebootLockAnnotation = "weave.works/kured-node-lock"
	// lockHolder cannot be a node's name.
	lockHolder = "slipway/operation"
)

// rebootLock is in kured's format. With no TTL it never lapses.
type rebootLock struct {
	NodeID  string        `json:"nodeID"`
	Created time.Time     `json:"created"`
	TTL     time.Duration `json:"TTL"`
}

func readRebootLock(kured *appsv1.DaemonSet) (lock rebootLock, held bool) {
	text, held := kured.Annotations[rebootLockAnnotation]
	_ = json.Unmarshal([]byte(text), &lock) // A lock that cannot be read is held all the same.
	return lock, held && (lock.TTL <= 0 || time.Since(lock.Created) < lock.TTL)
}

// HoldReboots takes kured's lock, once the node that has it is back. It takes it from a node that is given up.
// The lock has no time limit, as an operation goes on however long its worker has slept.
func (c *Client) HoldReboots(ctx context.Context, isGivenUp func(node string) bool, report func(waitingFor string)) error {
	own, err := json.Marshal(rebootLock{NodeID: lockHolder, Created: time.Now().UTC()})
	if err != nil {
		return err
	}
	return timing.Poll(ctx, c.timing.FirstRetry, c.timing.Ready, func() (busy error) {
		err := c.editKured(ctx, func(kured *appsv1.DaemonSet) {
			busy = nil
			if lock, held := readRebootLock(kured); !held || isGivenUp(lock.NodeID) {
				metav1.SetMetaDataAnnotation(&kured.ObjectMeta, rebootLockAnnotation, string(own))
			} else if lock.NodeID != lockHolder {
				busy = fmt.Errorf("kured's lock is held by %q, which is probably rebooting", lock.NodeID)
				report(busy.Error())
			}
		})
		return cmp.Or(err, busy)
	})
}

// ReleaseReboots undoes HoldReboots, and leaves anyone else's lock.
func (c *Client) ReleaseReboots(ctx context.Context) error {
	return c.editKured(ctx, func(kured *appsv1.DaemonSet) {
		if lock, _ := readRebootLock(kured); lock.NodeID == lockHolder {
			delete(kured.Annotations, rebootLockAnnotation)
		}
	})
}

func (c *Client) editKured(ctx context.Context, change func(*appsv1.DaemonSet)) error {
	if err := edit(ctx, c, daemonSets, Kured.Namespace, Kured.Name, change); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("change kured's lock: %w", err)
	}
	return nil
}
