package spec

import "reflect"

const notSupported = "not supported by this release"

// laterKeys are the keys that the format sets aside for later releases, by section.
// Building one means moving it from here into its type.
var laterKeys = map[reflect.Type][]string{
	reflect.TypeFor[Cluster](): {"api", "network", "ssh"},
	reflect.TypeFor[Kubernetes](): {
		"networkPolicy", "kubeProxy", "podCIDRs", "serviceCIDRs", "clusterDNS", "kubeletArgs",
		"registries", "token", "config",
	},
	reflect.TypeFor[OS](): {
		"install", "selinux", "packages", "kernelModules", "files", "systemdUnits",
		"users", "commands",
	},
	reflect.TypeFor[Pool](): {
		"schedulable", "backups", "subnet", "placementGroup", "kubeletArgs", "swap", "zram", "keepDisk", "firewall",
	},
	reflect.TypeFor[Addons](): {"metricsServer", "certManager", "longhorn", "traefik", "kustomize"},
	reflect.TypeFor[Addon]():  {"version"},
	reflect.TypeFor[Kured]():  {"version"},
}

// laterImages are set aside in a key that otherwise takes free text.
var laterImages = []string{"microos"}
