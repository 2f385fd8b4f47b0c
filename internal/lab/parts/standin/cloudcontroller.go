package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	providerPrefix     = "hcloud://"
	uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"
	shutdownTaint      = "node.cloudprovider.kubernetes.io/shutdown"
)

type server struct {
	ID         int64
	Status     string
	ServerType struct{ Name string } `json:"server_type"`
	Location   struct{ Name string }
	PublicNet  struct {
		IPv4 struct{ IP string }
	} `json:"public_net"`
	PrivateNet []struct {
		Network int64
		IP      string
	} `json:"private_net"`
}

type network struct {
	ID   int64
	Name string
}

type controller struct {
	cluster, cloud *api
	network        int64
}

// cloudController initializes nodes and follows their servers' fate. It makes no load balancers or routes.
func cloudController([]string) error {
	cluster, err := kubernetesAPI()
	if err != nil {
		return err
	}
	c := controller{cluster: cluster, cloud: hetznerAPI()}
	if c.network, err = findNetwork(c.cloud, os.Getenv("HCLOUD_NETWORK")); err != nil {
		return err
	}
	return reconcile(func() error {
		nodes, err := cluster.nodes()
		for _, n := range nodes {
			err = errors.Join(err, c.tend(n))
		}
		return err
	})
}

func findNetwork(cloud *api, idOrName string) (int64, error) {
	list, err := get[struct{ Networks []network }](cloud, "/networks")
	if err != nil {
		return 0, err
	}
	for _, n := range list.Networks {
		if idOrName == n.Name || idOrName == strconv.FormatInt(n.ID, 10) {
			return n.ID, nil
		}
	}
	return 0, fmt.Errorf("the project has no network %q", idOrName)
}

// tend asks Hetzner, as the real controller does, only about a node that is new or not Ready.
func (c controller) tend(n node) error {
	switch {
	case slices.ContainsFunc(n.Spec.Taints, hasKey(uninitializedTaint)):
		return c.initialize(n)
	case slices.Contains(n.Status.Conditions, condition{"Ready", "True"}):
		return c.markShutdown(n, false)
	}
	found, err := get[struct{ Server server }](c.cloud, "/servers/"+strings.TrimPrefix(n.Spec.ProviderID, providerPrefix))
	if errors.Is(err, errNotFound) {
		return c.deleteNode(n)
	}
	if err != nil || found.Server.Status != "off" {
		return err
	}
	return c.markShutdown(n, true)
}

func (c controller) deleteNode(n node) error {
	_, err := c.cluster.do(http.MethodDelete, "/nodes/"+n.Metadata.Name, nil)
	return err
}

func (c controller) markShutdown(n node, off bool) error {
	if off == slices.ContainsFunc(n.Spec.Taints, hasKey(shutdownTaint)) {
		return nil
	}
	patch := withoutTaint(n, shutdownTaint)
	if off {
		patch.Spec.Taints = append(patch.Spec.Taints, taint{Key: shutdownTaint, Effect: "NoSchedule"})
	}
	return c.cluster.patchNode(n.Metadata.Name, patch)
}

func (c controller) initialize(n node) error {
	name := n.Metadata.Name
	list, err := get[struct{ Servers []server }](c.cloud, "/servers?name="+url.QueryEscape(name))
	if err != nil {
		return err
	}
	if len(list.Servers) == 0 {
		if slices.Contains(n.Status.Conditions, condition{"Ready", "True"}) {
			return fmt.Errorf("no server is named %s", name)
		}
		return c.deleteNode(n)
	}
	s := list.Servers[0]
	var status node
	status.Status.Addresses = c.addresses(name, s)
	provided := n.Metadata.Annotations["alpha.kubernetes.io/provided-node-ip"]
	if provided != "" && !slices.ContainsFunc(status.Status.Addresses, func(a address) bool { return a.Address == provided }) {
		return fmt.Errorf("server %s does not have its kubelet's address %s", name, provided)
	}
	if !slices.Equal(n.Status.Addresses, status.Status.Addresses) {
		// That changes the node's version, so the rest waits for the next round.
		return c.cluster.patchNode(name+"/status", status)
	}
	patch := withoutTaint(n, uninitializedTaint)
	patch.Spec.ProviderID = fmt.Sprint(providerPrefix, s.ID)
	patch.Metadata.Labels = map[string]string{"node.kubernetes.io/instance-type": s.ServerType.Name, "topology.kubernetes.io/region": s.Location.Name}
	return c.cluster.patchNode(name, patch)
}

func (c controller) addresses(name string, s server) []address {
	var addresses []address
	for _, private := range s.PrivateNet {
		if private.Network == c.network {
			addresses = append(addresses, address{"InternalIP", private.IP})
		}
	}
	return append(addresses, address{"Hostname", name}, address{"ExternalIP", s.PublicNet.IPv4.IP})
}

// withoutTaint is a patch. The version keeps its list of taints from undoing another controller's change.
func withoutTaint(n node, key string) (patch node) {
	patch.Metadata.ResourceVersion = n.Metadata.ResourceVersion
	patch.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, hasKey(key))
	return patch
}

func hasKey(key string) func(taint) bool { return func(t taint) bool { return t.Key == key } }
