package kubernetes

import (
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// serveDiscovery answers a path that describes the API, and reports whether it is one.
func (a api) serveDiscovery(w http.ResponseWriter, path string) bool {
	switch path {
	case "/version":
		major, rest, _ := strings.Cut(strings.TrimPrefix(a.version, "v"), ".")
		minor, _, _ := strings.Cut(rest, ".")
		writeJSON(w, http.StatusOK, version.Info{Major: major, Minor: minor, GitVersion: a.version})
	case "/api":
		writeJSON(w, http.StatusOK, metav1.APIVersions{TypeMeta: metaKind("APIVersions"), Versions: []string{"v1"}})
	case "/apis":
		writeJSON(w, http.StatusOK, apiGroups())
	default:
		resources := apiResources(path)
		if resources.APIResources == nil {
			return false
		}
		writeJSON(w, http.StatusOK, resources)
	}
	return true
}

func metaKind(name string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: name} }

// pathOf returns where a group's resources are served.
func pathOf(version schema.GroupVersion) string {
	if version.Group == "" {
		return "/api/" + version.String()
	}
	return "/apis/" + version.String()
}

func apiGroups() metav1.APIGroupList {
	groups := metav1.APIGroupList{TypeMeta: metaKind("APIGroupList")}
	for _, k := range kinds {
		name := k.resource.Group
		if name == "" || slices.ContainsFunc(groups.Groups, func(group metav1.APIGroup) bool { return group.Name == name }) {
			continue
		}
		only := metav1.GroupVersionForDiscovery{GroupVersion: k.resource.GroupVersion().String(), Version: k.resource.Version}
		groups.Groups = append(groups.Groups, metav1.APIGroup{Name: name, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only})
	}
	return groups
}

func apiResources(path string) metav1.APIResourceList {
	resources := metav1.APIResourceList{TypeMeta: metaKind("APIResourceList")}
	for _, k := range kinds {
		if pathOf(k.resource.GroupVersion()) != path {
			continue
		}
		resources.GroupVersion = k.resource.GroupVersion().String()
		resources.APIResources = append(resources.APIResources, metav1.APIResource{
			Name:         k.resource.Resource,
			SingularName: strings.ToLower(k.gvk().Kind),
			Kind:         k.gvk().Kind,
			Namespaced:   k.namespaced,
			Verbs:        k.verbs,
			ShortNames:   k.shortNames,
		})
		if k.resource.Resource == "pods" {
			resources.APIResources = append(resources.APIResources, metav1.APIResource{
				Name: "pods/eviction", Namespaced: true, Group: "policy", Version: "v1", Kind: "Eviction", Verbs: []string{"create"},
			})
		}
	}
	return resources
}
