package distro

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/systemd"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

const (
	kubeletConfigFile = "/var/lib/kubelet/config.yaml"
	kubeletFlagsFile  = "/var/lib/kubelet/kubeadm-flags.env"
	kubeletKubeconfig = "/etc/kubernetes/kubelet.conf"
	containerdConfig  = "/etc/containerd/config.toml"
	containerdSocket  = "/run/containerd/containerd.sock"
)

var (
	// inertKubeletFlags exist, and change nothing in a simulation.
	inertKubeletFlags = strings.Fields(`container-log-max-files container-log-max-size eviction-hard fail-swap-on
		feature-gates image-gc-high-threshold image-gc-low-threshold kube-reserved max-pods resolv-conf
		system-reserved v volume-plugin-dir`)

	// ownLabels are those under kubernetes.io and k8s.io that a kubelet may set, besides two whole namespaces.
	ownLabels = strings.Fields(`kubernetes.io/arch kubernetes.io/hostname kubernetes.io/os beta.kubernetes.io/arch
		beta.kubernetes.io/instance-type beta.kubernetes.io/os failure-domain.beta.kubernetes.io/region
		failure-domain.beta.kubernetes.io/zone topology.kubernetes.io/region topology.kubernetes.io/zone`)
)

// applyKubeletFlags reads flags of the form name=value.
func (m *Machine) applyKubeletFlags(node *kubernetes.NodeConfig, flags []string) error {
	for _, flag := range flags {
		name, value, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		if err := m.applyKubeletFlag(node, name, value); err != nil {
			return fmt.Errorf("kubelet flag --%s: %w", name, err)
		}
	}
	return nil
}

func (m *Machine) applyKubeletFlag(node *kubernetes.NodeConfig, name, value string) (err error) {
	switch name {
	case "cloud-provider":
		if node.ExternalCloudProvider = value == "external"; value != "" && !node.ExternalCloudProvider {
			return errors.New("the only cloud provider is external")
		}
	case "node-ip":
		node.Address, err = m.ownAddress(value)
	case "node-labels":
		err = addLabels(node, value)
	case "register-with-taints":
		err = addTaints(node, strings.Split(value, ",")...)
	default:
		if !slices.Contains(inertKubeletFlags, name) {
			return errors.New("unknown flag, or one that the simulator does not model")
		}
	}
	return err
}

func addLabels(node *kubernetes.NodeConfig, list string) error {
	set, err := labels.ConvertSelectorToLabelsMap(list)
	for key, value := range set {
		namespace, _, hasNamespace := strings.Cut(key, "/")
		under := func(domain string) bool { return hasNamespace && strings.HasSuffix("."+namespace, "."+domain) }
		allowed := slices.Contains(ownLabels, key) || under("kubelet.kubernetes.io") || under("node.kubernetes.io")
		if (under("kubernetes.io") || under("k8s.io")) && !allowed {
			return fmt.Errorf("unknown 'kubernetes.io' or 'k8s.io' label %s", key)
		}
		node.Labels[key] = value
	}
	return err
}

func addTaints(node *kubernetes.NodeConfig, texts ...string) error {
	for _, text := range texts {
		taint, err := kubernetes.ParseTaint(text)
		if err != nil {
			return err
		}
		node.Taints = append(node.Taints, taint)
	}
	return nil
}

// kubelet runs the node that kubeadm has set up, and exits until there is one.
func (m *Machine) kubelet(ctx context.Context, p *shell.Process) error {
	joined := m.State.member.Load()
	extraFlags, err := p.Files.ReadFile(kubeletFlagsFile)
	if joined == nil || err != nil || !p.Files.Exists(kubeletConfigFile) {
		return fmt.Errorf("failed to load kubelet config file %s", kubeletConfigFile)
	}
	_, quoted, _ := strings.Cut(string(extraFlags), `"`)
	needed := append(strings.Fields(strings.Trim(quoted, "\"\n")), "--config="+kubeletConfigFile,
		"--kubeconfig="+kubeletKubeconfig, "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf")
	for _, flag := range needed {
		if !slices.Contains(p.Args, flag) {
			return fmt.Errorf("the unit does not pass %s, which kubeadm relies on", flag)
		}
	}
	others := slices.DeleteFunc(slices.Clone(p.Args[1:]), func(flag string) bool { return slices.Contains(needed, flag) })
	if err := m.applyKubeletFlags(new(m.nodeConfig(p, "")), others); err != nil {
		return err
	}
	if err := checkRuntime(p); err != nil {
		return fmt.Errorf("cannot run pods: %w", err)
	}
	return joined.run(ctx, retrier{world: m.World, process: p})
}

func checkRuntime(p *shell.Process) error {
	if !p.Files.Exists(containerdSocket) {
		return errors.New("containerd is not running")
	}
	for _, program := range []string{"runc", "containerd-shim-runc-v2", "/opt/cni/bin/bridge", "/opt/cni/bin/portmap"} {
		if _, err := p.LookPath(program); err != nil {
			return fmt.Errorf("%s: %w", program, err)
		}
	}
	if socket, _ := p.Files.ReadFile(containerdSocket); string(socket) != systemdCgroups {
		return errors.New("containerd's runc needs SystemdCgroup = true")
	}
	return nil
}

// systemdCgroups is what the socket of a containerd with that driver holds, for the kubelet to read.
const systemdCgroups = "cgroup driver: systemd"

// criPlugins names the plugin that holds the runtimes, by the version of containerd's configuration.
var criPlugins = map[int]string{2: "io.containerd.grpc.v1.cri", 3: "io.containerd.cri.v1.runtime"}

func containerd(ctx context.Context, p *shell.Process, _ shell.Options) error {
	driver, err := cgroupDriver(p.Files)
	if err != nil {
		return fmt.Errorf("failed to load TOML from %s: %w", containerdConfig, err)
	}
	if err := p.Files.Install(containerdSocket, []byte(driver), 0o600); err != nil {
		return err
	}
	systemd.Ready(ctx)
	<-ctx.Done()
	return p.Files.Remove(containerdSocket)
}

func cgroupDriver(files vfs.View) (string, error) {
	var config struct {
		Version int
		Plugins map[string]struct {
			Containerd struct {
				Runtimes map[string]struct{ Options struct{ SystemdCgroup bool } }
			}
		}
	}
	text, _ := files.ReadFile(containerdConfig) // without one, containerd has its defaults
	if err := toml.Unmarshal(text, &config); err != nil {
		return "", err
	}
	if config.Plugins[criPlugins[config.Version]].Containerd.Runtimes["runc"].Options.SystemdCgroup {
		return systemdCgroups, nil
	}
	return "", nil
}
