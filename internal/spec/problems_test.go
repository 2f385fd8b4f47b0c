package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/spec"
)

func TestEveryProblemAtOnce(t *testing.T) {
	const file = `name: My_Shop
# a comment
locaton: fsn1
network: {}
pools:
  - name: control
    role: control-plane
    type: cx23
    count: 2
  - {name: control, tpye: cx33}
  - name: web
`
	const want = `1:7: name: "My_Shop" is not a valid name: use lower-case letters and digits, with hyphens between them
3:1: locaton: unknown key "locaton"; did you mean "location"?
4:1: network: key "network" is not supported by this release, which has: name, location, labels, protect, expires, kubernetes, os, pools, addons, upgrades, backups
9:12: pools[0].count: the cluster has 2 control planes, but etcd's majority needs an odd number; use 1 or 3
10:12: pools[1].name: "control" is also the name of pools[0]; each pool needs its own
10:21: pools[1].tpye: unknown key "tpye"; did you mean "type"?
11:5: pools[2].type: is required, such as cx23`
	for _, lineEnd := range []string{"\n", "\r\n"} {
		_, err := spec.Parse([]byte(strings.ReplaceAll(file, "\n", lineEnd)))
		require.EqualError(t, err, want)
	}
}

func TestOneMistakeIsOneProblem(t *testing.T) {
	web := func(keys string) string { return control + "  - {name: web, type: cx23, " + keys + "}\n" }
	disk := func(url string) string {
		return strings.Replace(ownDisk, "https://example.com/a.raw.xz", url, 1) + control
	}
	s3 := func(keys string) string {
		return "backups: {s3: {bucket: etcd, accessKey: {env: A}, secretKey: {env: B}, passphrase: {env: C}, " + keys + "}}\n" + control
	}
	aliases := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 20; i++ {
		aliases += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9)+"x")
	}

	for name, c := range map[string]struct{ file, want string }{
		"empty file":       {"# nothing\n", "1:1: the file is empty"},
		"not a section":    {"hello", "must be a section of keys (name, location,"},
		"syntax":           {control + "name: [a\n", "3:7: not valid YAML or JSON"},
		"no-break space":   {"name:\u00a0a\n" + control, "1:1: this has a no-break space"},
		"comment in JSON":  {"// mine\n{}", "1:1: a comment starts with #"},
		"two documents":    {control + "---\n" + control, "4:1: a second document"},
		"repeated key":     {"name: a\nName: b\n" + control, "2:1: name: is already set on line 1"},
		"repeated label":   {"labels: {a: b, a: c}\n" + control, "labels.a: is already set"},
		"unknown alias":    {"name: *a\n" + control, `no anchor "a"`},
		"alias to itself":  {"labels: &a {b: *a}\n" + control, `no anchor "a"`},
		"merge of a value": {"labels: {<<: a}\n" + control, "<< merges sections"},
		"foreign tag":      {"name: !env NAME\n" + control, `the tag "!env"`},

		"too large":     {control + strings.Repeat("#", spec.MaxSize), "larger than 256 KiB"},
		"deep brackets": {strings.Repeat("[", 100_000), "nested more than 32"},
		"deep lists":    {strings.Repeat("- ", 1000) + "a", "nested more than 32"},
		"too long":      {strings.Repeat("a: b\n", 40_000), "more than 20000 keys"},
		"long key":      {strings.Repeat("a", 2000) + ": b", "longer than 1024"},
		"alias bomb":    {aliases, "with its aliases written out"},

		"unknown key":        {"colour: red\n" + control, `unknown key "colour"; use one of: name,`},
		"key with an escape": {`"a\e[2J": b` + "\n" + control, `["a\x1b[2J"]: unknown key`},
		"misspelt section":   {strings.Replace(control, "pools", "pool", 1), `did you mean "pools"?`},
		"misspelt role":      {strings.Replace(control, "control-plane", "controlplane", 1), `did you mean "control-plane"?`},
		"misspelt later key": {web("firewal: []"), `did you mean "firewall", which is not supported by this release?`},
		"later key":          {"addons: {csi: {version: 2}}\n" + control, `addons.csi.version: key "version" is not supported by this release`},
		"later value":        {"kubernetes: {distribution: k0s}\n" + control, `value "k0s" is not supported by this release, which has: k3s, kubeadm`},
		"later image":        {"os: {image: microos}\n" + control, "not supported by this release"},
		"later driver":       {"upgrades: {driver: system-upgrade-controller}\n" + control, "not supported by this release"},

		"window with no day": {"upgrades: {window: '03:00'}\n" + control, "as in sunday=03:00"},
		"misspelt day":       {"upgrades: {window: 'sundy=03:00'}\n" + control, `did you mean "sunday"`},
		"no such hour":       {"upgrades: {window: 'any=24:00'}\n" + control, "from 00:00 to 23:59"},
		"no such zone":       {"upgrades: {timezone: Europe/Bremen}\n" + control, "not the name of a time zone"},
		"machine's zone":     {"upgrades: {timezone: Local}\n" + control, "not the name of a time zone"},
		"endless window":     {"upgrades: {duration: 2d}\n" + control, "to 24h"},
		"no node at a time":  {"upgrades: {maxUnavailable: 0}\n" + control, "at least 1"},
		"no backup kept":     {"backups: {keep: 0}\n" + control, "from 1 to"},
		"bucket in the URL":  {s3("endpoint: 'https://s3.example/etcd'"), "with only a host"},
		"folder that climbs": {s3("endpoint: 'https://s3.example', folder: a/../b"), "is not a path like"},

		"value for a section": {"addons: {csi: false}\n" + control, "addons.csi: must be a section of keys (enabled), not a single value"},
		"section for a list":  {"pools: {name: a}", "pools: must be a list"},
		"not a boolean":       {"addons: {csi: {enabled: maybe}}\n" + control, "must be true or false"},
		"fraction":            {web("count: 1.5"), "must be a whole number"},
		"huge count":          {web("count: 9223372036854775807"), "out of range"},
		"negative count":      {web("count: -1"), "must not be negative"},

		"no pools":            {"name: a", "pools: is required"},
		"empty pool":          {control + "  - ~\n", "pools[1]: is empty"},
		"no control plane":    {"pools: [{name: web, type: cx23}]", "no pool has role: control-plane"},
		"zero control planes": {strings.Replace(control, "}", ", count: 0}", 1), "must be at least 1"},
		"even across pools":   {web("role: control-plane"), "has 2 control planes"},
		"long pool name":      {strings.Replace(control, "control,", strings.Repeat("a", 25)+",", 1), "it may have 24"},
		"location":            {"location: fsn1; reboot\n" + control, "is not a name like fsn1"},

		"major version":      {"kubernetes: {version: 1}\n" + control, "is not a minor version"},
		"lone v":             {"kubernetes: {version: v}\n" + control, "is not a minor version"},
		"k3s suffix":         {"kubernetes: {distribution: kubeadm, version: 1.36.3+k3s1}\n" + control, "a release of k3s, not kubeadm"},
		"slipway's label":    {web("labels: {slipway/id: a}"), `pools[1].labels["slipway/id"]: the prefix slipway/ is reserved`},
		"Hetzner's label":    {"labels: {hetzner.cloud/a: b}\n" + control, "is reserved"},
		"label prefix":       {"labels: {Example.com/a: b}\n" + control, "lower-case domain name"},
		"label name":         {"labels: {a/b/c: d}\n" + control, "a label's name"},
		"selector in labels": {"labels: {a: 'b,c=d'}\n" + control, `the value "b,c=d"`},

		"protect and expires":  {"protect: true\nexpires: 4h\n" + control, "2:10: expires: a cluster with protect cannot expire"},
		"no unit":              {"expires: 4\n" + control, "such as 90m, 4h or 2d"},
		"zero expiry":          {"expires: 0h\n" + control, "must be a positive length"},
		"negative expiry":      {"expires: 1d-1h\n" + control, "must be a positive length"},
		"endless expiry":       {"expires: 99999d2000000h\n" + control, "must be a positive length"},
		"months or minutes":    {"expires: 1M\n" + control, "could be minutes or months"},
		"repeated location":    {web("locations: [fsn1, FSN1]"), `locations[1]: "fsn1" is already in the list`},
		"locations in a word":  {web("locations: ['fsn1,nbg1']"), "is not a name like fsn1"},
		"lone location":        {web("locations: fsn1"), "must be a list"},
		"repeated fallback":    {web("fallbackTypes: [cx33, cx33]"), "already in the list"},
		"own type as fallback": {web("fallbackTypes: [cx33, CX23]"), `fallbackTypes[1]: "cx23" is the pool's own type`},

		"autoscale as a switch":  {web("autoscale: true"), "must be a section of keys (min, max)"},
		"scaling control planes": {strings.Replace(control, "}", ", autoscale: {min: 1, max: 3}}", 1), "is for worker pools"},
		"no max":                 {web("autoscale: {min: 2}"), "autoscale.max: is required, such as 5"},
		"misspelt max":           {web("autoscale: {min: 2, mx: 3}"), `did you mean "max"?`},
		"unreadable min":         {web("autoscale: {min: few, max: 3}"), "must be a whole number"},
		"unreadable count":       {web("count: few, autoscale: {min: 2, max: 3}"), "must be a whole number"},
		"negative min":           {web("autoscale: {min: -1, max: 3}"), "autoscale.min: must not be negative"},
		"zero max":               {web("autoscale: {max: 0}"), "autoscale.max: must be at least 1"},
		"max below min":          {web("autoscale: {min: 3, max: 2}"), "must be at least min, which is 3"},
		"count below min":        {web("count: 0, autoscale: {min: 1, max: 2}"), "0 is outside autoscale's range of 1 to 2"},
		"count above max":        {web("count: 3, autoscale: {max: 2}"), "3 is outside autoscale's range of 0 to 2"},
		"max beyond the network": {web("autoscale: {max: 100}"), "101 servers are too many with autoscale at its max"},

		"slipway's node label":  {web("nodeLabels: {slipway/pool: a}"), "the prefix slipway/ is reserved"},
		"the kubelet's label":   {web("nodeLabels: {kubernetes.io/hostname: a}"), "the prefix kubernetes.io/ is reserved"},
		"control plane's label": {web("nodeLabels: {node-role.kubernetes.io/etcd: 'true'}"), "the label node-role.kubernetes.io/etcd is reserved"},
		"node label's value":    {web("nodeLabels: {a: 'b c'}"), `the value "b c"`},
		"taint without effect":  {web("taints: [a=b]"), "is not a taint such as"},
		"taint as a section":    {web("taints: [{key: a, effect: NoSchedule}]"), "must be one word such as dedicated=web:NoSchedule"},
		"misspelt effect":       {web("taints: ['a:NoShedule']"), `did you mean "NoSchedule"?`},
		"taint without a name":  {web("taints: ['=b:NoSchedule']"), "a taint's name must be"},
		"two taints in one":     {web("taints: ['a=b,c=d:NoSchedule']"), `the value "b,c=d"`},
		"repeated taint":        {web("taints: ['a=b:NoSchedule', 'a=c:noschedule']"), "same name and effect as pools[1].taints[0]"},
		"Kubernetes' taint":     {web("taints: ['node.kubernetes.io/not-ready:NoExecute']"), "is reserved"},
		"control plane's taint": {web("taints: ['node-role.kubernetes.io/control-plane:NoSchedule']"), "is reserved"},

		"image and disk":      {strings.Replace(ownDisk, "{", "{image: debian-13, ", 1) + control, "takes no url"},
		"family for an image": {web("os: {family: ignition}"), `pools[1].os: the image "ubuntu-24.04" takes no`},
		"no family":           {strings.Replace(ownDisk, ", family: ignition", "", 1) + control, "os.family: is required"},
		"another disk's hash": {ownDisk + web("os: {url: 'https://example.com/b.img'}"), "pools[1].os.sha256: is required"},
		"short hash":          {strings.Replace(ownDisk, hash, "abc", 1) + control, "64 hexadecimal digits"},
		"URL scheme":          {disk("file:///a.raw"), "http or https"},
		"URL password":        {disk("https://me:hunter2@example.com/a.raw"), "user name or password"},
		"URL ending":          {disk("https://example.com/a.iso?b.raw"), "must end in"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := spec.Parse([]byte(c.file))
			var problems spec.Problems
			require.ErrorAs(t, err, &problems)
			require.Len(t, problems, 1, "%v", err)
			require.Contains(t, err.Error(), c.want)
			require.NotContains(t, err.Error(), "hunter2")
		})
	}
}
