package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const (
	tunnel             = "flannel.1"
	endpointAnnotation = "flannel.alpha.coreos.com/public-ip"
	cniConfig          = `{"cniVersion": "1.0.0", "name": "lab", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true, "mtu": %d,
  "ipam": {"type": "host-local", "subnet": %q}}]}`
)

// overlay joins the nodes' pod ranges by VXLAN, on the interface that flannel would choose.
type overlay struct {
	cluster    *api
	pods       netip.Prefix
	masquerade bool
	route      route
	up         bool
	peers      map[netip.Prefix]string
}

// route is how `ip -json route get` says that an address is reached.
type route struct{ Dev, Prefsrc string }

func flannel(args []string) (err error) {
	o := overlay{peers: map[netip.Prefix]string{}}
	flags := flag.NewFlagSet("flannel", flag.ExitOnError)
	flags.BoolVar(&o.masquerade, "ip-masq", false, "masquerade traffic that leaves the pod network")
	reach := flags.String("iface-can-reach", "192.0.2.1", "use the interface that leads to this address")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if o.pods, err = podNetwork(); err != nil {
		return err
	}
	if o.route, err = routeTo(*reach); err != nil {
		return err
	}
	if o.cluster, err = kubernetesAPI(); err != nil {
		return err
	}
	return reconcile(o.round)
}

func podNetwork() (netip.Prefix, error) {
	var settings struct{ Network netip.Prefix }
	text, err := os.ReadFile("/etc/kube-flannel/net-conf.json")
	if err == nil {
		err = json.Unmarshal(text, &settings)
	}
	return settings.Network, err
}

func routeTo(address string) (route, error) {
	var routes [1]route
	text, err := exec.Command("ip", "-json", "route", "get", address).Output()
	if err != nil {
		return route{}, fmt.Errorf("find the route to %s: %w", address, err)
	}
	err = json.Unmarshal(text, &routes)
	return routes[0], err
}

func (o *overlay) round() error {
	nodes, err := o.cluster.nodes()
	if err != nil {
		return err
	}
	own := slices.IndexFunc(nodes, func(n node) bool { return n.Metadata.Name == os.Getenv("NODE_NAME") })
	if own < 0 || !o.pods.Overlaps(nodes[own].Spec.PodCIDR) {
		return fmt.Errorf("this node has no pod range in %s", o.pods)
	}
	if !o.up {
		if err := o.start(nodes[own]); err != nil {
			return err
		}
		o.up = true
	}
	for pods := range o.peers {
		if !slices.ContainsFunc(nodes, func(n node) bool { return n.Spec.PodCIDR == pods }) {
			delete(o.peers, pods)
			err = errors.Join(err, run("ip route delete %s", pods))
		}
	}
	for _, peer := range slices.Delete(nodes, own, own+1) {
		err = errors.Join(err, o.connect(peer.Spec.PodCIDR, peer.Metadata.Annotations[endpointAnnotation]))
	}
	return err
}

func (o *overlay) start(own node) error {
	pods := own.Spec.PodCIDR
	if _, err := net.InterfaceByName(tunnel); err != nil {
		if err := run("ip link add %s address %s type vxlan id 1 dstport 8472 nolearning local %s dev %s", tunnel, tunnelMAC(pods), o.route.Prefsrc, o.route.Dev); err != nil {
			return err
		}
	}
	err := errors.Join(run("ip address replace %s/32 dev %s", pods.Addr(), tunnel), run("ip link set %s up", tunnel))
	const masquerade = "iptables -t nat %s POSTROUTING -s %[2]s ! -d %[2]s -j MASQUERADE"
	if o.masquerade && run(masquerade, "-C", o.pods) != nil {
		err = errors.Join(err, run(masquerade, "-A", o.pods))
	}
	if err != nil {
		return err
	}
	var patch node
	patch.Metadata.Annotations = map[string]string{endpointAnnotation: o.route.Prefsrc}
	if err := o.cluster.patchNode(own.Metadata.Name+"/status", patch); err != nil {
		return err
	}
	device, err := net.InterfaceByName(tunnel)
	if err != nil {
		return err
	}
	return installCNI(fmt.Appendf(nil, cniConfig, device.MTU, pods))
}

// installCNI keeps the pod range under /run, as flannel does: after a boot no pod gets an address of the range from before.
func installCNI(config []byte) error {
	const file, link = "/run/flannel/conflist", "/etc/cni/net.d/10-flannel.conflist"
	if err := errors.Join(os.WriteFile(file, config, 0o644), os.RemoveAll(link+".new"), os.Symlink(file, link+".new")); err != nil {
		return err
	}
	// containerd looks again after a rename, but not for a new link.
	return os.Rename(link+".new", link)
}

// connect routes a peer's pod range through the tunnel, once the peer has said where its end is.
func (o *overlay) connect(pods netip.Prefix, endpoint string) error {
	if endpoint == "" || o.peers[pods] == endpoint {
		return nil
	}
	err := errors.Join(
		run("bridge fdb replace %s dev %s dst %s", tunnelMAC(pods), tunnel, endpoint),
		run("ip neighbour replace %s lladdr %s dev %s", pods.Addr(), tunnelMAC(pods), tunnel),
		run("ip route replace %s via %s dev %s onlink", pods, pods.Addr(), tunnel))
	if err == nil {
		o.peers[pods] = endpoint
	}
	return err
}

// tunnelMAC follows from the pod range, so that nodes need not tell each other.
func tunnelMAC(pods netip.Prefix) net.HardwareAddr {
	return append(net.HardwareAddr{0x0e, 0x00}, pods.Addr().AsSlice()...)
}

func run(format string, args ...any) error {
	words := strings.Fields(fmt.Sprintf(format, args...))
	if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", words, err, output)
	}
	return nil
}
