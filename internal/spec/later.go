package spec

import "reflect"

const notSupported = "not supported by this release"

// laterKeys are the keys that the format sets aside for later releases, by section.
// Building one means moving it from here into its type.
var laterKeys = map[reflect.Type][]string{
	reflect.TypeFor[Cluster](): {"protect", "expires", "api", "network", "ssh", "upgrades", "backups"},
	reflect.TypeFor[Kubernetes](): {
		"networkPolicy", "kubeProxy", "podCIDRs", "serviceCIDRs", "clusterDNS", "kubeletArgs",
		"registries", "token", "config",
	},
	reflect.TypeFor[OS](): {
		"install", "autoUpdate", "selinux", "packages", "kernelModules", "files", "systemdUnits",
		"users", "commands",
	},
	reflect.TypeFor[Pool](): {
		"locations", "schedulable", "backups", "fallbackTypes", "autoscale", "subnet", "placementGroup",
		"nodeLabels", "taints", "kubeletArgs", "swap", "zram", "keepDisk", "autoRepair", "firewall",
	},
	reflect.TypeFor[Addons](): {"metricsServer", "kured", "certManager", "longhorn", "traefik", "kustomize"},
	reflect.TypeFor[Addon]():  {"version"},
}

// Values that are set aside in keys which otherwise take free text.
var (
	laterImages   = []string{"microos"}
	laterChannels = []string{"stable", "latest", "testing"}
)
