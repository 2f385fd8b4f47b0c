// Package distro holds a simulated machine's k3s, kubeadm, kubelet and containerd. They read the machine's
// files and settings as the real programs do, and leave the cluster itself to package kubernetes.
package distro

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/latency"
	"github.com/slipway/slipway/internal/sim/machine/programs"
	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
	"github.com/slipway/slipway/internal/sim/vnet"
)

const (
	retryInterval  = 2 * time.Second
	connectTimeout = 20 * time.Second
	// shortestTimeout keeps a fast world on a busy computer from timing out for want of CPU.
	shortestTimeout = 3 * time.Second
)

// World is what the machines of one simulation share.
type World struct {
	Clusters *kubernetes.Clusters
	// Waits are already divided by Speed.
	Waits latency.Profile
	Speed float64

	mu      sync.Mutex
	secrets map[*kubernetes.Cluster]secretFiles
}

// secretFiles are the files that all control planes of a cluster must have alike, by path.
type secretFiles map[string][]byte

func (s secretFiles) read(files vfs.View, names ...string) (err error) {
	for _, name := range names {
		if s[name], err = files.ReadFile(name); err != nil {
			return err
		}
	}
	return nil
}

// firstDifferent names a file that exists with other content, or nothing.
func (s secretFiles) firstDifferent(files vfs.View) string {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if content, err := files.ReadFile(name); err == nil && !bytes.Equal(content, s[name]) {
			return name
		}
	}
	return ""
}

func (w *World) found(config kubernetes.ClusterConfig, founder kubernetes.NodeConfig, secrets secretFiles) (*member, error) {
	node, err := w.Clusters.Found(config, founder)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.secrets == nil {
		w.secrets = map[*kubernetes.Cluster]secretFiles{}
	}
	w.secrets[node.Cluster()] = secrets
	return newMember(node, founder, w.Waits.FirstControlPlane), nil
}

// join tries until it succeeds, or fails with an error that is not worth waiting out.
func (w *World) join(ctx context.Context, join kubernetes.JoinConfig, config kubernetes.NodeConfig, r retrier) (*member, error) {
	var node *kubernetes.Node
	err := r.do(ctx, func(ctx context.Context) (err error) {
		node, err = w.Clusters.Join(ctx, join, config)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case join.ControlPlane:
		return newMember(node, config, w.Waits.ControlPlaneJoin), nil
	}
	return newMember(node, config, w.Waits.WorkerJoin), nil
}

func (w *World) secretsOf(m *member) secretFiles {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.secrets[m.node.Cluster()]
}

func (w *World) withTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, max(latency.Scale(d, w.Speed), shortestTimeout))
}

// retrier repeats a step while the cluster is unavailable.
type retrier struct {
	world   *World
	process *shell.Process
	// anyError also repeats it after a refusal.
	anyError bool
}

func (r retrier) do(ctx context.Context, step func(context.Context) error) error {
	for logged := ""; ; {
		attempt, cancel := r.world.withTimeout(ctx, connectTimeout)
		err := step(attempt)
		cancel()
		if err == nil || !r.anyError && !errors.Is(err, kubernetes.ErrUnavailable) {
			return err
		}
		if err.Error() != logged {
			logged = err.Error()
			r.process.Logf("%s: will retry: %v", r.process.Name(), err)
		}
		if shell.Sleep(ctx, latency.Scale(retryInterval, r.world.Speed)) != nil {
			return err
		}
	}
}

// State is the cluster data on a machine's disk. The zero value is a disk that has none.
type State struct {
	member atomic.Pointer[member]
	// running is held by the one k3s or kubelet that may run.
	running sync.Mutex
}

// Machine is the machine that the programs run on.
type Machine struct {
	World      *World
	State      *State
	Host       *vnet.Host
	Interfaces []programs.Interface

	bootID string
}

// Programs returns the programs of one boot, by name.
func (m *Machine) Programs() map[string]shell.Program {
	m.bootID = rand.Text()
	return map[string]shell.Program{
		"k3s":        m.k3s,
		"kubeadm":    shell.Command("config= skip-token-print f,force", 1, m.kubeadm),
		"kubelet":    m.alone(m.kubelet),
		"containerd": shell.Command("", 0, containerd),
	}
}

func (m *Machine) alone(program shell.Program) shell.Program {
	return func(ctx context.Context, p *shell.Process) error {
		if err := p.NeedRoot(); err != nil {
			return err
		}
		if !m.State.running.TryLock() {
			return errors.New("listen tcp :10250: bind: address already in use")
		}
		defer m.State.running.Unlock()
		return program(ctx, p)
	}
}

func (m *Machine) nodeConfig(p *shell.Process, name string) kubernetes.NodeConfig {
	return kubernetes.NodeConfig{
		Name: cmp.Or(name, programs.Hostname(p.Files)), Version: p.Version, Host: m.Host, Labels: map[string]string{},
		Arch: string(p.Kernel.Arch), BootID: m.bootID, Reserved: map[string]corev1.ResourceList{},
		Resolve: func(name string) (netip.Addr, error) { return programs.Resolve(p.Files, name) },
	}
}

// ownAddress reads an address that must be on one of the machine's interfaces.
func (m *Machine) ownAddress(text string) (netip.Addr, error) {
	for _, nic := range m.Interfaces {
		if nic.Address.String() == text {
			return nic.Address, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("address %q is not on any of the host's network interfaces", text)
}

// loadCA reads a certificate authority from NAME.crt and NAME.key, and generates it if one of them is missing.
func loadCA(files vfs.View, name string, into secretFiles) (kubernetes.KeyPair, error) {
	crt, key := name+".crt", name+".key"
	if !files.Exists(crt) || !files.Exists(key) {
		ca, err := kubernetes.NewCA(path.Base(name))
		if err := errors.Join(err, files.Install(crt, ca.Certificate, 0o644), files.Install(key, ca.Key, 0o600)); err != nil {
			return ca, err
		}
	}
	if err := into.read(files, crt, key); err != nil {
		return kubernetes.KeyPair{}, err
	}
	pair, err := tls.X509KeyPair(into[crt], into[key])
	if err != nil || !pair.Leaf.IsCA {
		return kubernetes.KeyPair{}, errors.Join(fmt.Errorf("%s and its key are not a certificate authority", crt), err)
	}
	return kubernetes.KeyPair{Certificate: into[crt], Key: into[key]}, nil
}
