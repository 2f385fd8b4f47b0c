//go:build lab && labfull

package labtest

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
)

// The engine dies while kubeadm joins a control plane, which a second kubeadm beside it would wreck.
func TestEngineKilledInMidCreate(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create("--detach")
		l.onAControlPlane("kubeadm is joining a control plane", "pgrep --full '^kubeadm join'")
		before, ids := l.inventory(), l.serverIDs()
		engine, err := decode[struct{ PID int }](l.slipway("engine", "status", "-o", "json"), nil)
		l.must(err)
		l.must(syscall.Kill(engine.PID, syscall.SIGKILL))
		l.eventually("the engine is dead", func() error {
			if syscall.Kill(engine.PID, 0) == nil {
				return fmt.Errorf("process %d is still there", engine.PID)
			}
			return nil
		})

		l.slipway("watch", "lab")
		if after := l.inventory(); fmt.Sprint(after) != fmt.Sprint(before) || !slices.Equal(l.serverIDs(), ids) {
			l.Errorf("the project had %v with servers %v, and now has %v with servers %v", before, ids, after, l.serverIDs())
		}
		l.checkCluster()
		l.deleteCluster()
	})
}

// The second control plane votes in etcd before it has a Node. To start it afresh then would end the quorum.
func TestKubeadmKilledInMidJoin(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create("--detach")
		l.onAControlPlane("kubeadm was killed with its etcd member promoted",
			"grep 'Waiting for the new etcd member' /var/lib/slipway/jobs/start.log && kill -KILL $(pgrep --full '^kubeadm join')")
		l.slipway("watch", "lab")
		l.checkCluster()
	})
}

// onAControlPlane tries a command on each until it succeeds on one.
func (l *lab) onAControlPlane(what, command string) {
	l.Helper()
	l.eventually(what, func() (err error) {
		for _, name := range controlPlanes {
			if _, err = on(name, command); err == nil {
				break
			}
		}
		return err
	})
}

func (l *lab) serverIDs() (ids []int64) {
	for _, server := range l.servers() {
		ids = append(ids, server.ID)
	}
	return ids
}
