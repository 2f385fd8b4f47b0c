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
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/util/keyutil"

	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/machine/shell"
)

const (
	pkiDir            = "/etc/kubernetes/pki/"
	apiServerManifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	etcdData          = "/var/lib/etcd/member"

	discoveryTimeout = 5 * time.Minute
	startTimeout     = 4 * time.Minute

	// endpointKey makes a cluster with no controlPlaneEndpoint refuse a second control plane.
	endpointKey = "a stable controlPlaneEndpoint"
)

// sharedPKI are the files that a control plane must have before it joins.
var sharedPKI = []string{
	pkiDir + "ca.crt", pkiDir + "ca.key", pkiDir + "front-proxy-ca.crt", pkiDir + "front-proxy-ca.key",
	pkiDir + "etcd/ca.crt", pkiDir + "etcd/ca.key", pkiDir + "sa.key", pkiDir + "sa.pub",
}

// kubeadmRun is one run of kubeadm.
type kubeadmRun struct {
	*Machine
	process *shell.Process
}

func (m *Machine) kubeadm(ctx context.Context, p *shell.Process, opts shell.Options) error {
	if err := p.NeedRoot(); err != nil {
		return err
	}
	k, command := kubeadmRun{m, p}, strings.Join(opts.Operands, " ")
	var run func(context.Context, kubeadmConfig) error
	switch {
	case command == "reset" && opts.Has("f"):
		return k.reset(ctx)
	case command == "init" && opts.Has("config") && !opts.Has("f"):
		run = k.init
	case command == "join" && opts.Has("config") && !opts.Has("f") && !opts.Has("skip-token-print"):
		run = k.join
	default:
		return shell.NotModelled("anything but init --config, join --config and reset --force")
	}
	text, err := p.Files.ReadFile(opts.Value("config"))
	if err != nil {
		return err
	}
	config, err := parseKubeadmConfig(text)
	if err != nil {
		return fmt.Errorf("%s: %w", opts.Value("config"), err)
	}
	if err := run(ctx, config); err != nil || command != "init" || opts.Has("skip-token-print") {
		return err
	}
	for _, token := range config.init.tokens() {
		err = errors.Join(err, p.Printf("[bootstrap-token] Using token: %s\n", token.Token))
	}
	return err
}

func (k kubeadmRun) init(ctx context.Context, config kubeadmConfig) error {
	registration, cluster := config.init.NodeRegistration, config.cluster
	node, err := k.describeNode(registration, &config.init.LocalAPIEndpoint)
	if err != nil {
		return err
	}
	pods, services, err := parseRanges(cluster.Networking.PodSubnet, cmp.Or(cluster.Networking.ServiceSubnet, defaultServiceSubnet))
	if err := errors.Join(err, k.checkVersion(cluster.KubernetesVersion)); err != nil {
		return err
	}
	if err := preflight(k.process, registration, apiServerManifest, etcdData); err != nil {
		return err
	}
	secrets, err := k.loadPKI(cluster)
	if err != nil {
		return err
	}
	endpoint := cluster.ControlPlaneEndpoint
	if endpoint != "" && !strings.Contains(endpoint, ":") {
		endpoint += ":" + strconv.Itoa(kubernetes.APIPort)
	}
	uploaded, err := cluster.upload()
	if err != nil {
		return err
	}
	founder, err := k.World.found(kubernetes.ClusterConfig{
		Distribution:         kubernetes.Kubeadm,
		ServerCA:             kubernetes.KeyPair{Certificate: secrets[pkiDir+"ca.crt"], Key: secrets[pkiDir+"ca.key"]},
		EtcdCA:               kubernetes.KeyPair{Certificate: secrets[pkiDir+"etcd/ca.crt"], Key: secrets[pkiDir+"etcd/ca.key"]},
		ClusterConfiguration: uploaded, PodCIDR: pods, ServiceCIDR: services,
		Shared:          map[string]string{endpointKey: strconv.FormatBool(endpoint != "")},
		BootstrapTokens: config.init.tokens(), Endpoint: endpoint,
	}, node, secrets)
	if err != nil {
		return err
	}
	return k.start(ctx, founder, registration, apiServerManifest, etcdData)
}

func (k kubeadmRun) checkVersion(text string) error {
	wanted, err := version.ParseSemantic(text)
	if err != nil {
		return fmt.Errorf("kubernetesVersion must be exact, as a simulated machine cannot look one up: %w", err)
	}
	if wanted.Minor() != version.MustParseSemantic(k.process.Version).Minor() {
		return fmt.Errorf("kubeadm %s cannot deploy Kubernetes %s", k.process.Version, text)
	}
	return nil
}

// loadPKI reads the files that all control planes share, and generates the keys that are missing.
func (k kubeadmRun) loadPKI(cluster clusterConfiguration) (secretFiles, error) {
	files, secrets := k.process.Files, secretFiles{}
	for _, name := range []string{"ca", "front-proxy-ca", "etcd/ca"} {
		if _, err := loadCA(files, pkiDir+name, secrets); err != nil {
			return nil, err
		}
	}
	if err := secrets.read(files, sharedPKI...); err != nil {
		return nil, errors.Join(err, shell.NotModelled("generating the service account key"))
	}
	_, privateErr := keyutil.ParsePrivateKeyPEM(secrets[pkiDir+"sa.key"])
	_, publicErr := keyutil.ParsePublicKeysPEM(secrets[pkiDir+"sa.pub"])
	if err := errors.Join(privateErr, publicErr); err != nil {
		return nil, fmt.Errorf("the service account key: %w", err)
	}
	for _, arg := range cluster.APIServer.ExtraArgs {
		if arg.Name != "encryption-provider-config" {
			continue
		}
		if !strings.HasPrefix(arg.Value, pkiDir) {
			return nil, fmt.Errorf("the API server's pod cannot see %s", arg.Value)
		}
		if err := secrets.read(files, arg.Value); err != nil {
			return nil, err
		}
	}
	return secrets, nil
}

func (k kubeadmRun) join(ctx context.Context, config kubeadmConfig) error {
	registration, discovery := config.join.NodeRegistration, config.join.Discovery.BootstrapToken
	if discovery.APIServerEndpoint == "" || len(discovery.CACertHashes) == 0 && !discovery.UnsafeSkipCAVerification {
		return errors.New("discovery.bootstrapToken needs apiServerEndpoint, and caCertHashes or unsafeSkipCAVerification")
	}
	var endpoint *apiEndpoint
	own := []string{pkiDir + "ca.crt"}
	if config.join.ControlPlane != nil {
		endpoint, own = &config.join.ControlPlane.LocalAPIEndpoint, []string{apiServerManifest, etcdData}
	}
	node, err := k.describeNode(registration, endpoint)
	if err := cmp.Or(err, preflight(k.process, registration, append(own, kubeletKubeconfig)...)); err != nil {
		return err
	}
	discovering, cancel := k.World.withTimeout(ctx, discoveryTimeout)
	defer cancel()
	joined, err := k.World.join(discovering, kubernetes.JoinConfig{
		Distribution: kubernetes.Kubeadm, Server: discovery.APIServerEndpoint, Token: discovery.Token,
		CACertHashes: discovery.CACertHashes, ControlPlane: endpoint != nil, Shared: map[string]string{endpointKey: "true"},
	}, node, retrier{world: k.World, process: k.process})
	if err != nil {
		return err
	}
	if endpoint != nil {
		if err := k.checkPKI(k.World.secretsOf(joined)); err != nil {
			joined.node.Leave()
			return err
		}
	}
	return k.start(ctx, joined, registration, own...)
}

func (k kubeadmRun) checkPKI(cluster secretFiles) error {
	if err := (secretFiles{}).read(k.process.Files, slices.Sorted(maps.Keys(cluster))...); err != nil {
		return fmt.Errorf("one or more conditions for hosting a new control plane instance is not satisfied: %w", err)
	}
	if name := cluster.firstDifferent(k.process.Files); name != "" {
		return fmt.Errorf("%s differs from that of the other control planes", name)
	}
	return nil
}

// describeNode reads a node's settings. A worker has no endpoint.
func (k kubeadmRun) describeNode(registration nodeRegistration, endpoint *apiEndpoint) (kubernetes.NodeConfig, error) {
	node := k.nodeConfig(k.process, registration.Name)
	if endpoint != nil && registration.Taints == nil {
		node.Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}}
	}
	err := k.applyKubeletFlags(&node, registration.kubeletFlags())
	for _, taint := range registration.Taints {
		err = errors.Join(err, addTaints(&node, taint.ToString()))
	}
	if err != nil || endpoint == nil {
		return node, err
	}
	if advertised, _ := netip.ParseAddr(endpoint.AdvertiseAddress); advertised != node.Address {
		return node, shell.NotModelled("an advertiseAddress other than the kubelet's node-ip")
	}
	return node, nil
}

// start hands the node to the kubelet and waits for it. It leaves the named files, for the next preflight to find.
func (k kubeadmRun) start(ctx context.Context, m *member, registration nodeRegistration, leftovers ...string) error {
	files := k.process.Files
	k.State.member.Store(m)
	flags := `KUBELET_KUBEADM_ARGS="` + strings.Join(registration.kubeletFlags(), " ") + "\"\n"
	err := files.Install(kubeletFlagsFile, []byte(flags), 0o644)
	for _, name := range append(leftovers, kubeletConfigFile, kubeletKubeconfig) {
		err = errors.Join(err, files.Install(name, nil, 0o600))
	}
	if slices.Contains(leftovers, apiServerManifest) {
		err = errors.Join(err, k.World.secretsOf(m).issue(files, kubernetes.CertificateLifetime, kubeadmLeaves...))
	}
	if err != nil {
		return err
	}
	if k.process.Run(ctx, "systemctl", "restart", "kubelet") != nil {
		return errors.New("the kubelet service cannot be started")
	}
	ctx, cancel := k.World.withTimeout(ctx, startTimeout)
	defer cancel()
	select {
	case <-m.started:
		return nil
	case <-ctx.Done():
		return errors.New("timed out waiting for the kubelet and the API server; see journalctl -u kubelet")
	}
}

func (k kubeadmRun) reset(ctx context.Context) error {
	files := k.process.Files
	if m := k.State.member.Swap(nil); m != nil {
		m.node.Leave()
	}
	// As for the real program, a kubelet that cannot be stopped is only a warning.
	_ = k.process.Run(ctx, "systemctl", "stop", "kubelet")
	return errors.Join(
		files.Empty(pkiDir), files.Empty("/etc/kubernetes/manifests"), files.Empty("/var/lib/etcd"),
		files.Empty("/var/lib/kubelet"), files.RemoveAll(kubeletKubeconfig),
	)
}
