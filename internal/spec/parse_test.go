package spec_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/slipway/slipway/internal/spec"
)

const (
	control = "pools:\n  - {name: control, role: control-plane, type: cx23}\n"
	hash    = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	ownDisk = "os: {url: 'https://example.com/a.raw.xz', sha256: " + hash + ", family: ignition}\n"
)

func parse(t *testing.T, text string) spec.Cluster {
	t.Helper()
	cluster, err := spec.Parse([]byte(text))
	require.NoError(t, err)
	encoded, err := json.Marshal(cluster)
	require.NoError(t, err)
	again, err := spec.Parse(encoded)
	require.NoError(t, err, "%s", encoded)
	require.Equal(t, cluster, again, "its JSON must mean the same")
	var stored spec.Cluster
	require.NoError(t, json.Unmarshal(encoded, &stored))
	require.Equal(t, cluster, stored, "it must survive a workflow's history")
	require.NoError(t, cluster.Check())
	return cluster
}

func TestDefaults(t *testing.T) {
	want := spec.Cluster{
		Location:   "fsn1",
		Kubernetes: spec.Kubernetes{Distribution: spec.K3s, CNI: spec.Flannel},
		OS:         spec.OS{Image: "ubuntu-24.04", AutoUpdate: new(true)},
		Pools: []spec.Pool{
			{Name: "control", Role: spec.ControlPlane, Type: "cx23", Count: 1},
			{Name: "web", Role: spec.Worker, Type: "cx33", Count: 1},
		},
		Addons:   spec.Addons{CSI: spec.Addon{Enabled: true}},
		Upgrades: spec.Upgrades{Duration: spec.Duration(4 * time.Hour), Timezone: "UTC", To: spec.Patch, MaxUnavailable: 1, Driver: "slipway"},
		Backups:  spec.Backups{Every: spec.Duration(6 * time.Hour), Keep: 28},
	}
	const pools = control + "  - {name: web, type: cx33}\n"
	require.Equal(t, want, parse(t, pools))
	require.Equal(t, want, parse(t, "name:\nlocation: ''\nlabels: {}\nkubernetes:\nos: ~\naddons:\n  csi:\n"+pools))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = `# Grüße
name: shop
location: nbg1
kubernetes:
  distribution: kubeadm
  version: "1.30"
pools:
  - {name: control, role: control-plane, type: cx23, count: 3}
  - {name: spare, type: cx23, count: 0, labels: {Tier: "007"}}
addons: {csi: {enabled: false}}
`
	want := parse(t, plain)
	require.Equal(t, "1.30", want.Kubernetes.Version)
	require.Equal(t, spec.Pool{Name: "spare", Role: spec.Worker, Type: "cx23", Labels: map[string]string{"Tier": "007"}}, want.Pools[1])
	require.False(t, want.Addons.CSI.Enabled)

	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plain) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(edit("\n", "\r\n"))
	require.NoError(t, err)
	tabbed, err := json.MarshalIndent(want, "", "\t")
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF":              edit("\n", "\r\n"),
		"BOM":               "\uFEFF" + plain,
		"UTF-16":            utf16,
		"Latin-1 comment":   edit("Grüße", "Gr\xfc\xdfe"),
		"JSON with tabs":    string(tabbed),
		"no final newline":  strings.TrimSpace(plain),
		"document markers":  "---\n" + plain + "...\n",
		"empty documents":   "---\n# a header\n---\n" + plain + "---\n",
		"directive":         "%YAML 1.2\n---\n" + plain,
		"letter case":       edit("pools", "Pools", "type", "TYPE", "cx23", "CX23", "nbg1", "NBG1", "kubeadm", "Kubeadm"),
		"stray spaces":      edit("shop", `" shop "`, "location:", "location :", "\n", " \t\n"),
		"unquoted numbers":  edit(`"1.30"`, "1.30", `"007"`, "007"),
		"quoted numbers":    edit("count: 3", `count: "3"`, "count: 0", "count: 0.0"),
		"leading v":         edit(`"1.30"`, "v1.30"),
		"no for false":      edit("false", "No"),
		"tag":               edit(`"1.30"`, "!!str 1.30"),
		"block text":        edit("shop", ">\n  shop"),
		"anchor on a value": edit("type: cx23, count: 3", "type: &small cx23, count: 3", "type: cx23, count: 0", "type: *small, count: 0"),
		"merge":             edit("{name: control", "&base {name: control", "name: spare, type: cx23", "name: spare, role: worker, <<: *base"),
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, want, parse(t, text)) })
	}
}

func TestKeysOfALivingCluster(t *testing.T) {
	cluster := parse(t, "protect: yes\n"+control+`
  - name: web
    type: cax21
    fallbackTypes: [CAX31, cax41]
    locations: [FSN1, hel1]
    autoscale: {min: 2, max: 10}
    autoRepair: true
    nodeLabels: {example.com/tier: Front, node-role.kubernetes.io/web: }
    taints: [dedicated=web:NoSchedule, "dedicated:noexecute"]
  - {name: idle, type: cx23, autoscale: {max: 3}}
  - {name: busy, type: cx23, autoscale: {max: 3}, count: 2}
`)
	require.True(t, cluster.Protect)
	require.Equal(t, spec.Pool{
		Name: "web", Role: spec.Worker, Type: "cax21", FallbackTypes: []string{"cax31", "cax41"}, Locations: []string{"fsn1", "hel1"},
		Count: 2, Autoscale: &spec.Autoscale{Min: 2, Max: 10}, AutoRepair: true,
		NodeLabels: map[string]string{"example.com/tier": "Front", "node-role.kubernetes.io/web": ""},
		Taints:     []spec.Taint{{Key: "dedicated", Value: "web", Effect: "NoSchedule"}, {Key: "dedicated", Effect: "NoExecute"}},
	}, cluster.Pools[1])
	require.Equal(t, []int{0, 2}, []int{cluster.Pools[2].Count, cluster.Pools[3].Count})
	require.Equal(t, []string{"fsn1", "hel1"}, cluster.PoolLocations(cluster.Pools[1]))
	require.Equal(t, []string{"fsn1"}, cluster.PoolLocations(cluster.Pools[2]))
}

func TestExpires(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"45s": 45 * time.Second, "90m": 90 * time.Minute, "1H30M": 90 * time.Minute, "1.5h": 90 * time.Minute,
		"10m": 10 * time.Minute, "4H": 4 * time.Hour, "2d": 48 * time.Hour, "1d12h": 36 * time.Hour, "~": 0,
	} {
		require.Equal(t, spec.Duration(want), parse(t, "expires: "+text+"\n"+control).Expires, text)
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/cluster-file.md")
	require.NoError(t, err)
	require.Contains(t, spec.Keys(), "pools.autoscale.min")
	for _, key := range spec.Keys() {
		if _, own, inOS := strings.Cut(key, "os."); inOS {
			key = own
		}
		require.Contains(t, string(page), "| `"+strings.Replace(key, "pools.", "pools[].", 1)+"` |")
	}
}

func TestPoolOS(t *testing.T) {
	other := strings.Repeat("f", 64)
	for override, want := range map[string]spec.OS{
		"{}":                   {URL: "https://example.com/a.raw.xz", SHA256: hash, Family: spec.Ignition},
		"{image: debian-13}":   {Image: "debian-13"},
		"{image: 123456}":      {Image: "123456"},
		"{family: cloud-init}": {URL: "https://example.com/a.raw.xz", SHA256: hash, Family: spec.CloudInit},
		"{url: 'http://example.com/b.qcow2?v=2&w=3', sha256: " + strings.ToUpper(other) + "}": {
			URL: "http://example.com/b.qcow2?v=2&w=3", SHA256: other, Family: spec.Ignition,
		},
	} {
		cluster := parse(t, ownDisk+control+"  - {name: web, type: cx23, os: "+override+"}")
		require.Equal(t, want, cluster.PoolOS(cluster.Pools[1]), override)
	}
}

func TestLargestClusters(t *testing.T) {
	for controlPlanes, workers := range map[int]int{1: 99, 3: 96} {
		const pools = "pools: [{name: a, role: control-plane, type: cx23, count: %d}, {name: b, type: cx23, count: %d}]"
		parse(t, fmt.Sprintf(pools, controlPlanes, workers))
		_, err := spec.Parse(fmt.Appendf(nil, pools, controlPlanes, workers+1))
		require.ErrorContains(t, err, "servers are too many")
	}
}

func TestExamples(t *testing.T) {
	files, err := filepath.Glob("../../examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		t.Run(filepath.Base(file), func(t *testing.T) { parse(t, string(text)) })
	}
}

func TestNames(t *testing.T) {
	for range 100 {
		require.NoError(t, spec.CheckName(spec.RandomName()))
	}
	require.NoError(t, spec.CheckName(strings.Repeat("a", 32)))
	for _, name := range []string{"", "Prod", "-a", "a-", "a.b", "a_b", "a b", "a\n", "../a", "ä", strings.Repeat("a", 33)} {
		require.Error(t, spec.CheckName(name), "%q", name)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(ownDisk + control)
	f.Add("name: a\nlabels: &l {a/b: c}\npools:\n  - &p\n    name: a\n    role: control-plane\n    type: |\n      b\n    labels: *l\n  - {<<: *p, name: !!str b, role: worker}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := spec.Parse([]byte(text)); err != nil {
			var problems spec.Problems
			require.ErrorAs(t, err, &problems)
			require.Len(t, strings.Split(err.Error(), "\n"), len(problems))
			require.NotContains(t, err.Error(), "\x1b")
			return
		}
		parse(t, text)
	})
}

func TestWindowsAsPeopleWriteThem(t *testing.T) {
	for _, text := range []string{"sunday=03:00", "Sunday=3:00", `" SUNDAY = 03:00 "`} {
		require.Equal(t, spec.Window{Day: "sunday", Hour: 3}, parse(t, "upgrades:\n  window: "+text+"\n"+control).Upgrades.Window)
	}
}

func TestUpdatesAndRebootsByDefault(t *testing.T) {
	const three = "pools:\n  - {name: control, role: control-plane, type: cx23, count: 3}\n"
	for file, kured := range map[string]bool{
		control:                          false,
		three:                            true,
		"os: {autoUpdate: no}\n" + three: false,
		"os: {autoUpdate: no}\n" + three + "  - {name: web, type: cx23, os: {autoUpdate: yes}}\n": true,
		"addons: {kured: {enabled: false}}\n" + three:                                             false,
		"addons: {kured: {enabled: true}}\n" + control:                                            true,
	} {
		c := parse(t, file)
		require.Equal(t, kured, c.HasKured(), file)
		require.Equal(t, spec.OS{Image: "ubuntu-24.04"}, c.PoolOS(c.Pools[len(c.Pools)-1]), file)
	}
}

func TestASecretInTheFileIsRefusedAndNotRepeated(t *testing.T) {
	for _, secret := range []string{"hunter2-hunter2", "{env: $hunter2}", "{env: A, file: hunter2}", "[hunter2]"} {
		_, err := spec.Parse([]byte("backups: {s3: {endpoint: 'https://s3.example', bucket: etcd, accessKey: {env: A}, passphrase: {file: b}, secretKey: " + secret + "}}\n" + control))
		require.ErrorContains(t, err, "backups.s3.secretKey")
		require.NotContains(t, err.Error(), "hunter2")
	}
}
