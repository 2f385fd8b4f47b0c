// Package distro knows the Kubernetes distributions: what each needs on a node, and how it starts or joins.
package distro

import (
	"encoding/json"
	"maps"
	"net"
	"path"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// Distro is a way of running Kubernetes.
type Distro interface {
	Traits() Traits
	// NewKeys makes a cluster's certificate authorities and join tokens.
	NewKeys(seal *secret.Key) state.Keys
	// Setup is all that can be done on a node before it may join. It holds no secret.
	Setup(node state.Node, files map[string]catalog.Download) script.Setup
	// Start founds or joins the cluster. It may be run again after a failure.
	Start(m Member, secrets *secret.Opener) (script.Script, error)
	// Unit is the systemd unit whose log explains a node that does not start.
	Unit(node state.Node) string
	// Retire readies a control plane for leaving etcd. It may be empty.
	Retire() script.Script
	// Restart starts the node's kubelet again, and has it register if it must. Pods keep running.
	Restart(node state.Node) script.Script

	// Switch makes a node run the programs that Stage has put by for a release. It may be run again after a failure.
	Switch(s Switch) script.Script

	// Certificates are patterns for the files of those that do not renew themselves. They hold no key.
	Certificates(node state.Node) []string
	// Renew gives the node new ones, and restarts what uses them.
	Renew(node state.Node) script.Script

	// Snapshot has a control plane write a snapshot of etcd to the file that $draft names.
	Snapshot() script.Script
	// Wipe puts a control plane's etcd data aside. After a reboot, Start finds the node as Setup left it.
	Wipe() script.Script
}

// Traits are the facts about a distribution that preflight and the addons need.
type Traits struct {
	// Files are the names of its downloads in the catalog.
	Files []string
	// Programs are those of the Files that change with the release. Each is installed under its name.
	Programs []string
	// BundlesFlannel means that flannel needs no manifest.
	BundlesFlannel bool
	// EtcdCA is the authority that etcd's client port trusts, among ControlPlaneKeys.Authorities.
	EtcdCA string
	// JoinsByKubeadm means that a join needs a live bootstrap token, and reads the version from the cluster.
	JoinsByKubeadm bool
	// A control plane needs this much.
	MinCores    int
	MinMemoryGB float32
}

// Member is a node at the moment that it is let in.
type Member struct {
	Cluster state.Cluster
	Node    state.Node
	// Taints are there from its first moment, before any pod can come.
	Taints []spec.Taint
	// Via is the private address of a control plane that is in the cluster. The founder has none.
	Via string
	// Snapshot is a file on the founder from which it restores etcd, instead of starting with none.
	Snapshot string
}

// For returns a distribution by name.
func For(name spec.Distribution) (Distro, error) {
	switch name {
	case spec.K3s:
		return k3s{}, nil
	case spec.Kubeadm:
		return kubeadm{}, nil
	}
	return nil, fault.Permanentf("Upgrade this worker's slipway.", "unknown distribution %q", name)
}

func (m Member) founds() bool { return m.Via == "" }

// joinAddress is where the node first calls. A control plane calls a member itself, since the load
// balancer could hand it back its own half-started API.
func (m Member) joinAddress() string {
	if m.Node.IsControlPlane() {
		return apiAt(m.Via)
	}
	return apiAt(state.APIName)
}

func (m Member) certificateNames() []string {
	return []string{state.APIName, m.Cluster.API.PublicIPv4, m.Cluster.API.PrivateIPv4}
}

func apiAt(host string) string { return net.JoinHostPort(host, strconv.Itoa(state.APIPort)) }

// volumePluginDir replaces a default under /usr, which some systems mount read-only.
const volumePluginDir = "/var/lib/kubelet/volumeplugins"

// kernelSetup is what pod networking needs on every distribution.
func kernelSetup() script.Setup {
	return script.Setup{
		KernelModules: []string{"overlay", "br_netfilter"},
		Sysctls:       []string{"net.ipv4.ip_forward=1", "net.bridge.bridge-nf-call-iptables=1"},
	}
}

// newKeys makes the keys that every distribution has. The authorities map a file name to a common name.
func newKeys(seal *secret.Key, authorities map[string]string, serverCA, clientCA string) state.Keys {
	sealed := map[string]secret.SealedPair{}
	for file, name := range authorities {
		sealed[file] = seal.SealPair(secret.NewAuthority(name))
	}
	return state.Keys{
		SSHSeed:      seal.Seal(secret.Random(52)),
		ServerCA:     sealed[serverCA].Public,
		ClientCA:     sealed[clientCA],
		ControlPlane: state.ControlPlaneKeys{Authorities: sealed, ServiceAccount: seal.SealPair(secret.NewServiceAccountKey())},
	}
}

func authorityFiles(dir string, keys state.ControlPlaneKeys, secrets *secret.Opener) []script.File {
	var files []script.File
	for _, name := range slices.Sorted(maps.Keys(keys.Authorities)) {
		pair := secrets.OpenPair(keys.Authorities[name])
		files = append(files,
			script.File{Path: path.Join(dir, name+".crt"), Mode: 0o644, Content: pair.Public},
			secretFile(path.Join(dir, name+".key"), pair.Private))
	}
	return files
}

func secretFile(path, content string) script.File {
	return script.File{Path: path, Mode: 0o600, Content: content}
}

func unitFile(name, content string) script.File {
	return script.File{Path: "/etc/systemd/system/" + name + ".service", Mode: 0o644, Content: content}
}

func download(d catalog.Download, path string) script.Download {
	return script.Download{URL: d.URL, SHA256: d.SHA256, Path: path, Mode: 0o755}
}

// document writes a configuration as JSON: YAML in which no text can be mistaken for anything else.
func document[T any](config T) string {
	text, err := json.MarshalIndent(config, "", "  ")
	if err != nil {
		panic(err) // The configurations are structs of strings and numbers.
	}
	return string(text) + "\n"
}

// putAside keeps each folder of etcd data that a restore replaces: a second try must not cost what the first one saved.
func putAside(dir string) script.Script {
	const aside = "/var/lib/slipway/etcd-before-restore"
	return script.Shell(`if [ -e %[1]s ]; then mkdir -p %[2]s; mv %[1]s %[2]s/"$(date -u +%%Y%%m%%d-%%H%%M%%S)"; fi`, dir, aside)
}
