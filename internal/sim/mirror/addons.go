package mirror

import (
	"embed"
	"os"
	"path/filepath"

	"github.com/slipway/slipway/internal/catalog"
)

//go:embed manifests
var manifests embed.FS

// addon is a manifest of the catalog.
type addon struct {
	name, version string
	// upstream is how the real manifest's file name begins.
	upstream string
	// pinned is whether the built-in catalog knows the manifest's hash.
	pinned           bool
	newestKubernetes string
}

var addons = []addon{
	{name: "cloud-controller", version: "v1.35.0", upstream: "hcloud-ccm-networks", newestKubernetes: "v1.36"},
	{name: "csi", version: "v2.22.1", upstream: "hcloud-csi", pinned: true, newestKubernetes: "v1.36"},
	{name: "flannel", version: "v0.28.9", upstream: "flannel", pinned: true},
	{name: "kured", version: "1.23.0", upstream: "kured"},
}

func (a addon) manifest(upstreamDir string) ([]byte, error) {
	if upstreamDir == "" {
		return manifests.ReadFile("manifests/" + a.name + ".yaml")
	}
	return os.ReadFile(filepath.Join(upstreamDir, a.upstream+"-"+a.version+".yaml"))
}

func (m *Mirror) publishAddons(upstreamDir string) (map[string]catalog.Addon, error) {
	entries := map[string]catalog.Addon{}
	for _, a := range addons {
		body, err := a.manifest(upstreamDir)
		if err != nil {
			return nil, err
		}
		m.files["/addons/"+a.version+"/"+a.name+".yaml"] = File{Body: body}
		entry := catalog.Addon{Version: a.version, URL: m.url("/addons/{version}/" + a.name + ".yaml"), NewestKubernetes: a.newestKubernetes}
		if a.pinned {
			entry.SHA256 = hash(body)
		}
		entries[a.name] = entry
	}
	return entries, nil
}
