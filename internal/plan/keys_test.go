package plan_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// keyEdit changes one key of a cluster that was made with from.
type keyEdit struct {
	from, to edit
	// affects are the nodes that a rolled key must replace.
	affects []string
}

func keyEdits() map[string]keyEdit {
	type cluster = spec.Cluster
	web := func(change func(*spec.Pool)) edit { return func(c *cluster) { change(pool(c, "web")) } }
	ownDisk := spec.OS{URL: "https://disks.example/a.raw", SHA256: strings.Repeat("a", 64), Family: spec.CloudInit, AutoUpdate: new(true)}
	otherURL, otherSum, labels := "https://disks.example/b.raw", strings.Repeat("b", 64), map[string]string{"team": "shop"}
	// The pool db has a location and an image of its own, and so inherits neither.
	dbApart := func(c *cluster) { pool(c, "db").Locations, pool(c, "db").OS.Image = []string{"fsn1"}, "debian-13" }
	clusterDisk := func(c *cluster) { c.OS = ownDisk; dbApart(c) }
	webDisk := web(func(p *spec.Pool) { p.OS = ownDisk })
	autoscaled := web(func(p *spec.Pool) { p.Autoscale = &spec.Autoscale{Min: 1, Max: 5} })
	inBucket := func(change func(*spec.S3)) keyEdit {
		s3 := spec.S3{Endpoint: "https://s3.example", Region: "a", Bucket: "etcd", Passphrase: spec.Secret{Env: "A"}, AccessKey: spec.Secret{Env: "B"}, SecretKey: spec.Secret{Env: "C"}}
		return keyEdit{from: func(c *cluster) { c.Backups.S3 = &s3 }, to: func(c *cluster) { change(c.Backups.S3) }}
	}
	webs, dbs := []string{"c-web-1", "c-web-2", "c-web-3"}, []string{"c-db-1", "c-db-2"}
	heirs := slices.Concat([]string{"c-cp-1", "c-cp-2", "c-cp-3"}, webs)

	return map[string]keyEdit{
		"name":                    {to: func(c *cluster) { c.Name = "d" }},
		"location":                {dbApart, func(c *cluster) { c.Location = "nbg1" }, heirs},
		"labels":                  {to: func(c *cluster) { c.Labels = labels }},
		"protect":                 {to: func(c *cluster) { c.Protect = true }},
		"expires":                 {to: func(c *cluster) { c.Expires = spec.Duration(time.Hour) }},
		"kubernetes.distribution": {to: func(c *cluster) { c.Kubernetes.Distribution = spec.Kubeadm }},
		"kubernetes.version":      {to: func(c *cluster) { c.Kubernetes.Version = "1.36" }},
		"kubernetes.cni":          {from: func(c *cluster) { c.Kubernetes.CNI = "calico" }, to: func(c *cluster) { c.Kubernetes.CNI = spec.Flannel }},
		"os.image":                {dbApart, func(c *cluster) { c.OS.Image = "debian-13" }, heirs},
		"os.url":                  {clusterDisk, func(c *cluster) { c.OS.URL = otherURL }, heirs},
		"os.sha256":               {clusterDisk, func(c *cluster) { c.OS.SHA256 = otherSum }, heirs},
		"os.family":               {clusterDisk, func(c *cluster) { c.OS.Family = spec.Ignition }, heirs},
		"pools.name":              {nil, rename("web", "www"), webs},
		"pools.role":              {nil, func(c *cluster) { pool(c, "db").Role = spec.ControlPlane }, dbs},
		"pools.type":              {nil, retype("web"), webs},
		"pools.fallbackTypes": {
			web(func(p *spec.Pool) { p.FallbackTypes = []string{"cx33"} }), web(func(p *spec.Pool) { p.FallbackTypes = nil }), []string{"c-web-2"},
		},
		"pools.count":         {to: count("web", 4)},
		"pools.autoscale.min": {from: autoscaled, to: web(func(p *spec.Pool) { p.Autoscale = &spec.Autoscale{Min: 2, Max: 5} })},
		"pools.autoscale.max": {from: autoscaled, to: web(func(p *spec.Pool) { p.Autoscale = &spec.Autoscale{Min: 1, Max: 9} })},
		"pools.autoRepair":    {to: web(func(p *spec.Pool) { p.AutoRepair = true })},
		"pools.locations":     {nil, spread("web", "nbg1", "hel1"), webs},
		"pools.labels":        {to: web(func(p *spec.Pool) { p.Labels = labels })},
		"pools.nodeLabels":    {to: web(func(p *spec.Pool) { p.NodeLabels = labels })},
		"pools.taints":        {to: web(func(p *spec.Pool) { p.Taints = []spec.Taint{{Key: "shop", Effect: "NoSchedule"}} })},
		"pools.os.image":      {nil, web(func(p *spec.Pool) { p.OS.Image = "debian-13" }), webs},
		"pools.os.url":        {webDisk, web(func(p *spec.Pool) { p.OS.URL = otherURL }), webs},
		"pools.os.sha256":     {webDisk, web(func(p *spec.Pool) { p.OS.SHA256 = otherSum }), webs},
		"pools.os.family":     {webDisk, web(func(p *spec.Pool) { p.OS.Family = spec.Ignition }), webs},
		"addons.csi.enabled":  {to: func(c *cluster) { c.Addons.CSI.Enabled = false }},

		"addons.kured.enabled":    {to: func(c *cluster) { c.Addons.Kured.Enabled = new(false) }},
		"os.autoUpdate":           {to: func(c *cluster) { c.OS.AutoUpdate = new(false) }},
		"pools.os.autoUpdate":     {to: web(func(p *spec.Pool) { p.OS.AutoUpdate = new(false) })},
		"upgrades.window":         {to: func(c *cluster) { c.Upgrades.Window = spec.Window{Day: "any"} }},
		"upgrades.duration":       {to: func(c *cluster) { c.Upgrades.Duration = spec.Duration(time.Hour) }},
		"upgrades.timezone":       {to: func(c *cluster) { c.Upgrades.Timezone = "Europe/Berlin" }},
		"upgrades.to":             {to: func(c *cluster) { c.Upgrades.To = spec.Minor }},
		"upgrades.maxUnavailable": {to: func(c *cluster) { c.Upgrades.MaxUnavailable = 2 }},
		"upgrades.driver":         {from: func(c *cluster) { c.Upgrades.Driver = "system-upgrade-controller" }, to: func(c *cluster) { c.Upgrades.Driver = "slipway" }},
		"backups.every":           {to: func(c *cluster) { c.Backups.Every = spec.Duration(time.Hour) }},
		"backups.keep":            {to: func(c *cluster) { c.Backups.Keep = 3 }},
		"backups.s3.endpoint":     inBucket(func(s *spec.S3) { s.Endpoint = "https://other.example" }),
		"backups.s3.region":       inBucket(func(s *spec.S3) { s.Region = "b" }),
		"backups.s3.bucket":       inBucket(func(s *spec.S3) { s.Bucket = "other" }),
		"backups.s3.folder":       inBucket(func(s *spec.S3) { s.Folder = "other" }),
		"backups.s3.pathStyle":    inBucket(func(s *spec.S3) { s.PathStyle = true }),
		"backups.s3.passphrase":   inBucket(func(s *spec.S3) { s.Passphrase.Env = "OTHER" }),
		"backups.s3.accessKey":    inBucket(func(s *spec.S3) { s.AccessKey.Env = "OTHER" }),
		"backups.s3.secretKey":    inBucket(func(s *spec.S3) { s.SecretKey.Env = "OTHER" }),
	}
}

// mayBeRefused are the name, distribution, CNI, address ranges, join token and network zone. Preflight holds the zone.
var mayBeRefused = []string{
	"name", "kubernetes.distribution", "kubernetes.cni", "kubernetes.podCIDRs", "kubernetes.serviceCIDRs", "kubernetes.token",
}

func TestEveryKeyHasAPolicyAndACase(t *testing.T) {
	t.Parallel()
	require.ElementsMatch(t, spec.Keys(), plan.PolicyKeys, "choose each key's effect in keys.go")
	require.ElementsMatch(t, spec.Keys(), slices.Collect(maps.Keys(keyEdits())), "give each key a case in keyEdits")
}

func TestEveryKeyHasItsEffect(t *testing.T) {
	t.Parallel()
	for key, c := range keyEdits() {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, slices.DeleteFunc([]edit{c.from}, func(e edit) bool { return e == nil })...)
			if fallbacks := pool(&w.Cluster.Spec, "web").FallbackTypes; len(fallbacks) > 0 {
				w.change("c-web-2", func(n *state.Node) { n.Type = fallbacks[0] })
			}
			require.Empty(t, w.plan(plan.Intent{}).Changes)
			file := edited(w.Cluster.Spec, c.to)
			differences := spec.Diff(w.Cluster.Spec, file)
			require.NotEmpty(t, differences)
			for _, d := range differences {
				require.Equal(t, key, d.Key, "the case changes another key")
			}

			switch effect := plan.EffectOf(key); effect {
			case plan.Refused:
				require.Contains(t, mayBeRefused, key)
				_, _, err := w.assess(w.file(c.to))
				require.Regexp(t, "^"+key+` cannot change from \S+ to \S+: \w+`, err)
				return
			case plan.InPlace:
				require.Empty(t, c.affects)
				p := w.do(w.file(c.to))
				require.Empty(t, p.All().Departures())
				require.Contains(t, subjects(p), "update "+strings.Replace(key, "pools.", "pools.web.", 1))
			case plan.Rolled:
				require.NotEmpty(t, c.affects)
				requireRolled(t, w.do(w.file(c.to)), c.affects)
			default:
				require.Failf(t, "no effect", "%q", effect)
			}
			require.Equal(t, file, w.Cluster.Spec)
			require.Empty(t, w.plan(w.file()).Changes)
		})
	}
}

func requireRolled(t *testing.T, p plan.Plan, affected []string) {
	var replaced []string
	added := 0
	for _, s := range p.Steps {
		require.Equal(t, plan.AddFirst, s.Order)
		added += len(s.Arrivals())
		for _, m := range s.Departures() {
			replaced = append(replaced, m.Remove.Name)
		}
		require.GreaterOrEqual(t, added, len(replaced), "an old node goes before its successor is there")
	}
	require.ElementsMatch(t, affected, replaced)
	require.Len(t, replaced, added)
}

func subjects(p plan.Plan) (lines []string) {
	for _, change := range p.Changes {
		lines = append(lines, string(change.Action)+" "+change.Subject)
	}
	return lines
}
