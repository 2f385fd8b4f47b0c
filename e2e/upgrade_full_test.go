//go:build full

package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/machine"
)

// switching is the moment when a node has been drained, and is about to run its new release.
func switching(w *harness.World, short string) harness.Moment {
	return harness.Command(w.Node(short), "systemctl stop")
}

func TestAnUpgradeKeepsTheShopOpenThroughAKilledEngine(t *testing.T) {
	w := harness.Start(t, harness.OwnEngine)
	w.Create(old + "upgrades: {maxUnavailable: 2}\n" + harness.Pools(3, 5))
	w.Apply(keepsake)
	runShop(w, 3)
	w.Apply(shopBudget(2))
	var mu sync.Mutex
	fewestPods, mostCordoned := 3, 0
	cluster := w.Kubernetes()
	w.OnCommand(func(context.Context, machine.Command) {
		pods := slices.DeleteFunc(cluster.Pods("default"), func(p kubernetes.PodInfo) bool { return !p.Ready })
		cordoned := slices.DeleteFunc(kubernetes.List[*corev1.Node](cluster), func(n *corev1.Node) bool { return !n.Spec.Unschedulable })
		mu.Lock()
		defer mu.Unlock()
		fewestPods, mostCordoned = min(fewestPods, len(pods)), max(mostCordoned, len(cordoned))
	})

	_, gate := w.BeginUntil(switching(w, "web-1"), "upgrade", w.Name, "--to", "1.36")
	require.Contains(t, rebootLock(w), "slipway")
	w.KillEngine()
	gate.Open()
	w.Must("watch", w.Name)

	requireReleases(t, w, slices.Repeat([]string{newestK3s}, 8)...)
	requireSameCluster(t, w)
	require.Empty(t, rebootLock(w))
	mu.Lock()
	defer mu.Unlock()
	require.GreaterOrEqual(t, fewestPods, 2)
	require.Equal(t, 2, mostCordoned)
}

func TestALoneNodeUpgradesByItsFileAndBySignal(t *testing.T) {
	w := harness.Start(t)
	w.Create(old + single)
	servers := w.Servers()

	w.Fails("apply", "-f", w.File("kubernetes: {version: 1.36.99}\n"+single)).Says("1.36.99")
	w.Change("kubernetes: {version: 1.36.2}\n" + single)
	requireReleases(t, w, "v1.36.2+k3s1")
	w.Signal(w.Temporal(), "upgrade", "{}")
	w.AwaitEnd("upgrade")

	requireReleases(t, w, newestK3s)
	require.Equal(t, servers, w.Servers())
	w.Must("upgrade", w.Name).Says("nothing newer")
}

func TestABlockedDrainStopsTheUpgrade(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Create(old + harness.Pools(1, 2))
	runShop(w, 2)
	w.Apply(shopBudget(2))

	w.Fails("upgrade", w.Name, "--to", "1.36").Says(w.Node("web-1"), "pod default/shop-", "default/keep-shop")

	requireReleases(t, w, newestK3s, oldK3s, oldK3s)
	require.True(t, allRun(w.Kubernetes().Pods("default")))
	require.Equal(t, "degraded", w.Status().Phase)
	w.Apply(shopBudget(1))
	w.Must("upgrade", w.Name)
	requireReleases(t, w, newestK3s, newestK3s, newestK3s)
	require.Equal(t, "running", w.Status().Phase)
}

func TestAWorkerThatNeverReturnsIsPutBack(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Create(old + harness.Pools(1, 3))
	fault := "bad-release:server=*-web-2,version=" + newestK3s
	w.Inject(fault)

	w.Fails("upgrade", w.Name, "--to", "1.36").Says(w.Node("web-2"), "slipway upgrade")

	requireReleases(t, w, newestK3s, newestK3s, oldK3s, oldK3s)
	require.Len(t, w.Kubernetes().ReadyNodes(), 4)
	status := w.Status()
	require.Equal(t, "degraded", status.Phase)
	require.Contains(t, status.Warnings[0], w.Node("web-2"))
	require.NoError(t, w.Lift(fault))
	w.Must("upgrade", w.Name)
	requireReleases(t, w, newestK3s, newestK3s, newestK3s, newestK3s)
	w.Must("status", w.Name, "--check")
}

func TestAControlPlaneThatNeverReturnsCostsNoOther(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Create(old + balanced)
	w.Apply(keepsake)
	fault := "bad-release:server=*-control-1,version=" + newestK3s
	w.Inject(fault)

	w.Fails("upgrade", w.Name, "--to", "1.36").Says(w.Node("control-1"))

	requireReleases(t, w, oldK3s, oldK3s, oldK3s)
	require.Equal(t, "degraded", w.Status().Phase)
	w.Fails("upgrade", w.Name, "--to", "1.35").Says("cannot be downgraded")
	require.NoError(t, w.Lift(fault))
	w.Must("upgrade", w.Name)
	requireReleases(t, w, newestK3s, newestK3s, newestK3s)
	requireSameCluster(t, w)
}

func TestACancelLetsTheNodeInHandFinish(t *testing.T) {
	w := harness.Start(t)
	w.Create(old + harness.Pools(1, 2))

	upgrade, gate := w.BeginUntil(switching(w, "web-1"), "upgrade", w.Name, "--to", "1.36")
	w.Must("cancel", w.Name, "--detach")
	gate.Open()

	upgrade.Wait().Exits(harness.Failed).Says("cancelled")
	requireReleases(t, w, newestK3s, newestK3s, oldK3s)
	require.Len(t, w.Kubernetes().ReadyNodes(), 3)
}

func TestAnUnhealthyClusterIsNotUpgraded(t *testing.T) {
	w := harness.Start(t)
	w.Create(old + harness.Pools(1, 2))
	hang(t, w, "web-2")

	w.Fails("upgrade", w.Name, "--to", "1.36").Says(w.Node("web-2")+" is not Ready", "nothing was changed")

	requireReleases(t, w, oldK3s, oldK3s, oldK3s)
}

func rebootLock(w *harness.World) string {
	kured, _ := kubernetes.Get[*appsv1.DaemonSet](w.Kubernetes(), "kube-system", "kured")
	return kured.Annotations["weave.works/kured-node-lock"]
}

func setRebootLock(t *testing.T, w *harness.World, lock string) {
	annotation, err := json.Marshal(lock)
	require.NoError(t, err)
	patch := `{"metadata": {"annotations": {"weave.works/kured-node-lock": ` + string(annotation) + `}}}`
	status := callAPI(t, w.Must("kubeconfig", w.Name).Stdout, http.MethodPatch, "/apis/apps/v1/namespaces/kube-system/daemonsets/kured", patch)
	require.Equal(t, http.StatusOK, status)
}

func TestNoNodeGoesDownWhileKuredRebootsOne(t *testing.T) {
	w := harness.Start(t)
	keys := old + "addons: {kured: {enabled: true}}\n"
	w.Create(keys + harness.Pools(1, 2))
	heldSince := func(at time.Time) string {
		return fmt.Sprintf(`{"nodeID":%q,"created":%q,"TTL":3600000000000}`, w.Node("web-1"), at.Format(time.RFC3339))
	}

	for _, command := range [][]string{{"restore", w.Name, takeBackup(w), "--yes"}, {"upgrade", w.Name, "--to", "1.36"}, {"scale", w.Name, "web", "1", "--yes"}} {
		before := w.Status().Nodes()
		setRebootLock(t, w, heldSince(time.Now()))
		operation := w.Begin(command...)
		w.Eventually("it waits for kured", func() bool { return strings.Contains(w.Must("status", w.Name).Stdout, "kured's lock is held") })
		requireNoneCordoned(t, w)
		require.Equal(t, before, w.Status().Nodes())
		setRebootLock(t, w, heldSince(time.Now().Add(-2*time.Hour)))
		operation.Wait().Exits(harness.Done)
		require.Empty(t, rebootLock(w))
	}
}

func TestSystemsUpdateThemselvesUnlessToldNotTo(t *testing.T) {
	w := harness.Start(t, harness.ShortDeadlines)
	w.Create(pair)
	web := w.Machines.Machine(w.Node("web-1"))
	settings := func() string {
		text, err := web.ReadFile("/etc/apt/apt.conf.d/99slipway")
		require.NoError(t, err)
		return string(text)
	}
	require.Contains(t, settings(), `Unattended-Upgrade "1"`)

	require.NoError(t, web.WriteFile("/run/reboot-required", nil))
	w.AwaitStatus("a reboot is pending", func(s harness.Status) bool { return s.Pool("web").Nodes[0].RebootPending })

	w.Change("os: {autoUpdate: false}\n" + pair)
	require.Contains(t, settings(), `Unattended-Upgrade "0"`)
	w.RequireServers("control-1", "web-1")
}
