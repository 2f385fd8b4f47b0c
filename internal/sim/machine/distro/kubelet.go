package distro

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/systemd"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
	"github.com/slipway/slipway/internal/sim/vnet"
)

const (
	kubeletConfigFile = "/var/lib/kubelet/config.yaml"
	kubeletFlagsFile  = "/var/lib/kubelet/kubeadm-flags.env"
	kubeletKubeconfig = "/etc/kubernetes/kubelet.conf"
	containerdConfig  = "/etc/containerd/config.toml"
	containerdSocket  = "/run/containerd/containerd.sock"
)

// inertKubeletFlags exist, and change nothing in a simulation.
var inertKubeletFlags = strings.Fields(`container-log-max-files container-log-max-size eviction-hard fail-swap-on
	feature-gates image-gc-high-threshold image-gc-low-threshold resolv-conf v volume-plugin-dir`)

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
	case "max-pods":
		node.MaxPods, err = strconv.ParseInt(value, 10, 32)
	case "kube-reserved", "system-reserved":
		node.Reserved[name], err = parseResources(value)
	default:
		if !slices.Contains(inertKubeletFlags, name) {
			return errors.New("unknown flag, or one that the simulator does not model")
		}
	}
	return err
}

func addLabels(node *kubernetes.NodeConfig, list string) error {
	set, err := labels.ConvertSelectorToLabelsMap(list)
	maps.Copy(node.Labels, set)
	return cmp.Or(err, kubernetes.ValidateKubeletLabels(set))
}

// parseResources reads a list such as cpu=100m,memory=1Gi.
func parseResources(list string) (corev1.ResourceList, error) {
	resources := corev1.ResourceList{}
	for item := range strings.SplitSeq(list, ",") {
		name, text, _ := strings.Cut(item, "=")
		amount, err := resource.ParseQuantity(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", item, err)
		}
		resources[corev1.ResourceName(name)] = amount
	}
	return resources, nil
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
	ownFlags := []string{"--config=" + kubeletConfigFile, "--kubeconfig=" + kubeletKubeconfig, "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf"}
	for _, flag := range append(strings.Fields(strings.Trim(quoted, "\"\n")), ownFlags...) {
		if !slices.Contains(p.Args, flag) {
			return fmt.Errorf("the unit does not pass %s, which kubeadm relies on", flag)
		}
	}
	others := slices.DeleteFunc(slices.Clone(p.Args[1:]), func(flag string) bool { return slices.Contains(ownFlags, flag) })
	config := m.nodeConfig(p, joined.joined.Name)
	if err := m.applyKubeletFlags(&config, others); err != nil {
		return err
	}
	config.Taints = joined.joined.Taints
	if err := checkRuntime(p); err != nil {
		return fmt.Errorf("cannot run pods: %w", err)
	}
	defer m.stopKubelet(joined.node)
	// A kubelet whose API server is of no use keeps running.
	if err := joined.start(ctx, config, retrier{world: m.World, process: p, anyError: true}); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// stopKubelet leaves a control plane's static pods running, unless the machine has gone down.
func (m *Machine) stopKubelet(node *kubernetes.Node) {
	if m.Host.Reaches(netip.AddrPortFrom(vnet.Loopback, kubernetes.APIPort)) {
		node.StopKubelet()
	} else {
		node.Stop()
	}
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
