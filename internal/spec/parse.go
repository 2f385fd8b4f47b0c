package spec

import (
	"cmp"
	"reflect"
	"strings"
)

// Parse reads a cluster file, in YAML or JSON, and fills in its defaults.
// Any error is of type Problems.
func Parse(text []byte) (Cluster, error) {
	root, err := readDocument(text)
	if err != nil {
		return Cluster{}, err
	}
	cluster := withDefaults(reflect.TypeFor[Cluster]()).Interface().(Cluster)
	r := newReport()
	r.decode(root, "", reflect.ValueOf(&cluster).Elem())
	cluster.Kubernetes.Version = BareVersion(cluster.Kubernetes.Version)
	if cluster.OS.disk() == (OS{}) {
		cluster.OS.Image = defaultImage
	}
	cluster.OS.AutoUpdate = cmp.Or(cluster.OS.AutoUpdate, new(true))
	for i, pool := range cluster.Pools {
		if pool.Autoscale != nil && !r.given(r.pool(cluster.Pools, i).key("count")) {
			cluster.Pools[i].Count = pool.Autoscale.Min
		}
	}
	r.checkCluster(cluster)
	if err := r.err(); err != nil {
		return Cluster{}, err
	}
	return cluster, nil
}

// BareVersion is a version as people write it, in the form that a parsed file has.
func BareVersion(version string) string {
	version = strings.ToLower(strings.TrimSpace(version))
	if bare := strings.TrimPrefix(version, "v"); versionSyntax.MatchString(bare) {
		return bare
	}
	return version
}
