package distro

import (
	"fmt"
	"io"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/machine/programs"
	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
	"github.com/slipway/slipway/internal/sim/vnet"
)

// k3sServer makes the machine cp-N, and returns what starts k3s on it and later tells why it exited.
func k3sServer(t *testing.T, world *World, network *vnet.Network, n byte, config string) (start func() <-chan error) {
	address := netip.AddrFrom4([4]byte{10, 0, 0, n})
	host := network.NewHost(vnet.Addresses{Private: address, NetworkID: 1})
	host.Up()
	files := vfs.New()
	config += fmt.Sprintf("\ntoken: secret\nnode-name: cp-%d\nflannel-iface: eth1", n)
	require.NoError(t, files.Install(k3sConfigFile, []byte(config), 0o600))
	machine := &Machine{World: world, State: &State{}, Host: host, Interfaces: []programs.Interface{{Name: "eth1", Address: address}}}
	k3s := machine.Programs()["k3s"]
	return func() <-chan error {
		exited := make(chan error, 1)
		process := &shell.Process{Kernel: &shell.Kernel{}, Args: []string{"k3s", "server"}, Files: files, Stderr: io.Discard, Version: "v1.36.3+k3s1"}
		go func() { exited <- k3s(t.Context(), process) }()
		return exited
	}
}

func TestRemovedK3sServerExitsAndRejoinsIfItKnowsAServer(t *testing.T) {
	const speed = 1000
	world, network := &World{Clusters: kubernetes.New(kubernetes.Options{Speed: speed}), Speed: speed}, vnet.New(nil)
	t.Cleanup(world.Clusters.Close)
	startFounder := k3sServer(t, world, network, 1, "cluster-init: true")
	startJoiner := k3sServer(t, world, network, 2, "server: https://10.0.0.1:6443\nkubelet-arg: [kube-reserved=cpu=500m]")
	founder, joiner := startFounder(), startJoiner()
	awaitBoth := func() *kubernetes.Cluster {
		require.Eventually(t, func() bool {
			all := world.Clusters.All()
			return len(all) == 1 && !slices.ContainsFunc([]string{"cp-1", "cp-2"}, func(name string) bool {
				node, _ := kubernetes.Get[*corev1.Node](all[0], "", name)
				return node == nil || node.Annotations["etcd.k3s.cattle.io/node-name"] == ""
			})
		}, 20*time.Second, 5*time.Millisecond)
		return world.Clusters.All()[0]
	}
	cluster := awaitBoth()
	remove := func(node string) {
		require.NoError(t, cluster.Apply(`{apiVersion: v1, kind: Node, metadata: {name: `+node+`, annotations: {etcd.k3s.cattle.io/remove: "true"}}}`))
	}
	node, _ := kubernetes.Get[*corev1.Node](cluster, "", "cp-2")
	require.Equal(t, "1500m", node.Status.Allocatable.Cpu().String())

	before := cluster.EtcdMembers()[1]
	remove("cp-2")
	require.ErrorIs(t, <-joiner, kubernetes.ErrRemoved)
	startJoiner()
	require.NotEqual(t, before.Name, awaitBoth().EtcdMembers()[1].Name)

	remove("cp-1")
	require.ErrorIs(t, <-founder, kubernetes.ErrRemoved)
	require.ErrorContains(t, <-startFounder(), "--server is empty")
	require.Equal(t, []string{"cp-2"}, cluster.Members())
	require.False(t, cluster.LostQuorum())
}
