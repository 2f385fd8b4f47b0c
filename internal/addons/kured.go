package addons

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

// HasKured reports whether kured may be running in the cluster.
func HasKured(c state.Cluster) bool { return slices.Contains(c.Addons.Names, kured.Name) }

var kured = Addon{Name: "kured", patches: func(c state.Cluster) []types.Patch {
	command := append([]string{
		"/usr/bin/kured", "--reboot-sentinel=/sentinel/reboot-required", "--period=5m",
		// Without these, a blocked drain or a node that never returns would hold the lock for ever.
		"--drain-timeout=10m", "--lock-ttl=1h",
	}, rebootWindow(c.Spec.Upgrades)...)
	return []types.Patch{{Patch: fmt.Sprintf(
		`{"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"namespace": %q, "name": %q},
		"spec": {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "100%%"}},
		"template": {"spec": {"tolerations": [{"operator": "Exists"}], "containers": [{"name": "kured", "command": %s}]}}}}`,
		kube.Kured.Namespace, kube.Kured.Name, document(command))}}
}}

// night is when nodes reboot in a cluster that has no window.
var night = spec.Window{Day: "any", Hour: 2}

// rebootWindow never reaches outside the window. kured holds the day against the time of the reboot, so of a weekly
// window that crosses midnight it gets only the longer part.
func rebootWindow(u spec.Upgrades) []string {
	const day = 24 * time.Hour
	w := cmp.Or(u.Window, night)
	start := time.Duration(w.Hour)*time.Hour + time.Duration(w.Minute)*time.Minute
	end := start + min(time.Duration(u.Duration), day-time.Second)
	flags := []string{"--time-zone=" + u.Timezone}
	if weekday, weekly := w.Weekday(); weekly {
		if end-day > day-start {
			weekday, start, end = (weekday+1)%7, 0, end-day
		}
		end = min(end, day-time.Second)
		flags = append(flags, "--reboot-days="+strings.ToLower(weekday.String()[:3]))
	}
	clock := func(d time.Duration) string { return time.Time{}.Add(d).Format(time.TimeOnly) }
	return append(flags, "--start-time="+clock(start), "--end-time="+clock(end))
}
