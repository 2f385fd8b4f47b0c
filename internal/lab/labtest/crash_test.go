//go:build lab && labfull

package labtest

import (
	"fmt"
	"slices"
	"syscall"
)

func (c *life) createThroughCrashes() {
	c.create("--detach")
	// The second control plane votes in etcd before it has a Node. To start it afresh then would end the quorum.
	second := c.onOneOf(controlPlanes, "kubeadm was killed with its etcd member promoted",
		"grep 'Waiting for the new etcd member' /var/lib/slipway/jobs/start.log && kill -KILL $(pgrep --full '^kubeadm join')")
	// A second kubeadm beside this one would wreck the node.
	c.onOneOf(without(controlPlanes, second), "kubeadm is joining the third control plane", "pgrep --full '^kubeadm join'")
	before, ids := c.inventory(), c.serverIDs()
	c.killEngine()

	c.slipway("watch", "lab")
	if after := c.inventory(); fmt.Sprint(after) != fmt.Sprint(before) || !slices.Equal(c.serverIDs(), ids) {
		c.Fatalf("the project had %v with servers %v, and now has %v with servers %v", before, ids, after, c.serverIDs())
	}
	c.checkCluster()
}

func (l *lab) killEngine() {
	l.Helper()
	engine := ask[struct{ PID int }](l, "engine", "status")
	l.must(syscall.Kill(engine.PID, syscall.SIGKILL))
	l.eventually("the engine is dead", func() error {
		if syscall.Kill(engine.PID, 0) == nil {
			return fmt.Errorf("process %d is still there", engine.PID)
		}
		return nil
	})
}

// onOneOf tries a command on each server until it succeeds on one, which it returns.
func (l *lab) onOneOf(servers []string, what, command string) (server string) {
	l.Helper()
	l.eventually(what, func() (err error) {
		for _, server = range servers {
			if _, err = on(server, command); err == nil {
				break
			}
		}
		return err
	})
	return server
}

func (l *lab) serverIDs() (ids []int64) {
	for _, server := range l.servers() {
		ids = append(ids, server.ID)
	}
	return ids
}
