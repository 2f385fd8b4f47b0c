package distro

import "strings"

// flagType is what a k3s flag takes.
type flagType string

const (
	boolFlag     flagType = "bool"
	durationFlag flagType = "duration"
	intFlag      flagType = "int"
	listFlag     flagType = "list"
	stringFlag   flagType = "string"
)

// flagScope is the command that takes a flag.
type flagScope string

const (
	serverOnly flagScope = "server"
	agentOnly  flagScope = "agent"
	both       flagScope = "both"
)

type k3sFlag struct {
	scope flagScope
	kind  flagType
}

// k3sFlags are those of https://docs.k3s.io/cli/server and /cli/agent.
var k3sFlags = flagTable(map[k3sFlag]string{
	{agentOnly, boolFlag}: `disable-apiserver-lb`,
	{both, boolFlag}: `alsologtostderr debug disable-default-registry-endpoint docker enable-pprof nonroot-devices
		prefer-bundled-bin protect-kernel-defaults rootless selinux with-node-id`,
	{both, intFlag}: `lb-server-port v`,
	{both, listFlag}: `kube-proxy-arg kubelet-arg node-external-dns node-external-ip node-internal-dns node-ip node-label
		node-taint`,
	{both, stringFlag}: `bind-address config container-runtime-endpoint data-dir default-runtime flannel-cni-conf
		flannel-conf flannel-iface image-credential-provider-bin-dir image-credential-provider-config image-service-endpoint
		log node-name pause-image private-registry resolv-conf server snapshotter token token-file vmodule vpn-auth
		vpn-auth-file`,
	{serverOnly, boolFlag}: `cluster-init cluster-reset disable-agent disable-apiserver disable-cloud-controller
		disable-controller-manager disable-etcd disable-helm-controller disable-kube-proxy disable-network-policy
		disable-scheduler embedded-registry etcd-disable-snapshots etcd-expose-metrics etcd-s3 etcd-s3-insecure
		etcd-s3-skip-ssl-verify etcd-snapshot-compress flannel-external-ip flannel-ipv6-masq secrets-encryption
		supervisor-metrics tls-san-security`,
	{serverOnly, durationFlag}: `etcd-s3-timeout`,
	{serverOnly, intFlag}:      `advertise-port etcd-s3-retention etcd-snapshot-retention https-listen-port`,
	{serverOnly, listFlag}: `cluster-cidr cluster-dns disable etcd-arg helm-controller-arg kube-apiserver-arg
		kube-cloud-controller-manager-arg kube-controller-manager-arg kube-scheduler-arg service-cidr tls-san`,
	{serverOnly, stringFlag}: `advertise-address agent-token agent-token-file cluster-domain cluster-reset-restore-path
		datastore-cafile datastore-certfile datastore-endpoint datastore-keyfile default-local-storage-path
		egress-selector-mode etcd-s3-access-key etcd-s3-bucket etcd-s3-bucket-lookup-type etcd-s3-config-secret
		etcd-s3-endpoint etcd-s3-endpoint-ca etcd-s3-folder etcd-s3-proxy etcd-s3-region etcd-s3-secret-key
		etcd-s3-session-token etcd-snapshot-dir etcd-snapshot-name etcd-snapshot-schedule-cron flannel-backend
		secrets-encryption-provider service-node-port-range servicelb-namespace system-default-registry write-kubeconfig
		write-kubeconfig-group write-kubeconfig-mode`,
})

// sharedFlags must be the same on all servers, and are given with their defaults.
// So must the token, which is checked when it is used.
var sharedFlags = map[string]string{
	"agent-token":                 "",
	"cluster-cidr":                "10.42.0.0/16",
	"cluster-dns":                 "10.43.0.10",
	"cluster-domain":              "cluster.local",
	"disable":                     "",
	"disable-cloud-controller":    "",
	"disable-helm-controller":     "",
	"disable-kube-proxy":          "",
	"disable-network-policy":      "",
	"egress-selector-mode":        "agent",
	"embedded-registry":           "",
	"flannel-backend":             "vxlan",
	"flannel-external-ip":         "",
	"flannel-ipv6-masq":           "",
	"secrets-encryption":          "",
	"secrets-encryption-provider": "aescbc",
	"service-cidr":                "10.43.0.0/16",
}

// flagChoices are the values of the flags that take only some.
var flagChoices = map[string][]string{
	"disable":                     {"coredns", "local-storage", "metrics-server", "runtimes", "servicelb", "traefik"},
	"egress-selector-mode":        {"agent", "cluster", "disabled", "pod"},
	"flannel-backend":             {"host-gw", "none", "vxlan", "wireguard-native"},
	"secrets-encryption-provider": {"aescbc", "secretbox"},
}

// unmodelledFlags would change what k3s does in ways that the simulator does not follow.
var unmodelledFlags = strings.Fields(`advertise-port agent-token-file bind-address
	config container-runtime-endpoint data-dir datastore-endpoint disable-agent disable-apiserver
	disable-controller-manager disable-etcd disable-scheduler docker https-listen-port rootless token-file vpn-auth
	vpn-auth-file with-node-id`)

func flagTable(groups map[k3sFlag]string) map[string]k3sFlag {
	table := map[string]k3sFlag{}
	for flag, names := range groups {
		for name := range strings.FieldsSeq(names) {
			table[name] = flag
		}
	}
	return table
}
