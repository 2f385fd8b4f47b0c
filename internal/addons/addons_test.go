package addons_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/state"
)

func cluster() state.Cluster {
	c := state.Cluster{ID: "id-1", Ranges: state.DefaultRanges()}
	c.Spec.Name, c.Spec.Location, c.Spec.Addons.CSI.Enabled = "c", "hel1", true
	return c
}

func TestUpstreamManifestsTakeEveryPatch(t *testing.T) {
	t.Parallel()
	manifests := map[string][]byte{}
	for addon, file := range map[string]string{
		"flannel": "flannel-v0.28.9.yaml", "cloud-controller": "hcloud-ccm-networks-v1.35.0.yaml", "csi": "hcloud-csi-v2.22.1.yaml", "kured": "kured-1.23.0.yaml",
	} {
		text, err := os.ReadFile("../../../shared/data/addons/" + file)
		if errors.Is(err, fs.ErrNotExist) {
			t.Skip("the upstream manifests are not here")
		}
		require.NoError(t, err)
		manifests[addon] = text
	}
	c := cluster()
	c.Spec.Addons.Kured.Enabled = new(true)
	objects, err := addons.Render(c, addons.For(c, distro.Traits{}), manifests, "token")
	require.NoError(t, err)
	rendered := map[string]string{}
	for _, object := range objects {
		text, err := json.Marshal(object)
		require.NoError(t, err)
		rendered[object.GetKind()+" "+object.GetName()] = string(text)
	}
	for object, wanted := range map[string][]string{
		"Deployment hcloud-cloud-controller-manager": {`"--cluster-cidr=10.244.0.0/16"]`, `"HCLOUD_LOAD_BALANCERS_LOCATION","value":"hel1"`, `"HCLOUD_TOKEN"`},
		"Deployment hcloud-csi-controller":           {`"slipway/cluster=c,slipway/id=id-1"`, `"slipway/secret"`},
		"DaemonSet kured":                            {`"command":["/usr/bin/kured","--reboot-sentinel=/sentinel/reboot-required"`, `"tolerations":[{"operator":"Exists"}]`, `kured:1.23.0`},
		"DaemonSet kube-flannel-ds":                  {`"--kube-subnet-mgr","--iface-can-reach=10.0.0.1"]`},
	} {
		for _, want := range wanted {
			require.Contains(t, rendered[object], want)
		}
	}
}

func TestAManifestWithoutItsWorkloadIsRefused(t *testing.T) {
	t.Parallel()
	c := cluster()
	c.Spec.Addons.CSI.Enabled = false
	manifests := map[string][]byte{"cloud-controller": []byte("{apiVersion: v1, kind: Namespace, metadata: {name: other}}")}
	_, err := addons.Render(c, addons.For(c, distro.Traits{BundlesFlannel: true}), manifests, "token")
	require.ErrorContains(t, err, "hcloud-cloud-controller-manager")
}

func TestTheDigestChangesOnlyWithWhatTheAddonsRead(t *testing.T) {
	t.Parallel()
	digest := func(c state.Cluster) string { return addons.Describe(c, addons.For(c, distro.Traits{})).Digest }
	for name, c := range map[string]struct {
		change  func(*state.Cluster)
		differs bool
	}{
		"the token":    {func(c *state.Cluster) { c.Settings.Token = "another" }, true},
		"the network":  {func(c *state.Cluster) { c.Infra.NetworkID = 7 }, true},
		"the location": {func(c *state.Cluster) { c.Spec.Location = "nbg1" }, true},
		"no CSI":       {func(c *state.Cluster) { c.Spec.Addons.CSI.Enabled = false }, true},
		"labels":       {func(c *state.Cluster) { c.Spec.Labels = map[string]string{"team": "shop"} }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			changed := cluster()
			c.change(&changed)
			require.Equal(t, c.differs, digest(changed) != digest(cluster()))
		})
	}
}
