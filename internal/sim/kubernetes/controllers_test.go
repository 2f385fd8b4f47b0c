package kubernetes_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/kubernetes"
)

const ccm = "hcloud-cloud-controller-manager"

func TestEachAddonWaitsForTheOneBefore(t *testing.T) {
	w := newWorld(t, kubernetes.Kubeadm).found()
	w.join(w.machine("web-1"))

	w.install("cloud-controller", "csi")
	w.awaitStuck(ccm, "Unschedulable")
	w.awaitStuck("hcloud-csi-node", "network")

	w.install("flannel")
	w.awaitStuck(ccm, "couldn't find key token")
	w.applySecret("wrong")
	w.awaitStuck(ccm, "unable to authenticate")
	w.awaitStuck("coredns", "Unschedulable")
	require.Empty(t, w.cluster.ReadyNodes())

	w.applySecret(cloudToken)
	w.awaitRollout(2)
	daemons, _ := kubernetes.Get[*appsv1.DaemonSet](w.cluster, "kube-system", "hcloud-csi-node")
	require.Equal(t, appsv1.DaemonSetStatus{
		ObservedGeneration: 1, DesiredNumberScheduled: 2, CurrentNumberScheduled: 2, UpdatedNumberScheduled: 2, NumberReady: 2, NumberAvailable: 2,
	}, daemons.Status)
	dns, _ := kubernetes.Get[*appsv1.Deployment](w.cluster, "kube-system", "coredns")
	require.EqualValues(t, 2, dns.Status.AvailableReplicas)
	require.Equal(t, "NewReplicaSetAvailable", dns.Status.Conditions[1].Reason)
}

func TestUpstreamManifestsRollOut(t *testing.T) {
	const dir = "../../../../shared/data/addons/"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("no upstream manifests:", err)
	}
	w := newWorld(t, kubernetes.Kubeadm).found()
	w.applySecret(cloudToken)
	for _, name := range []string{"flannel-v0.28.9", "hcloud-ccm-networks-v1.35.0", "hcloud-csi-v2.22.1"} {
		w.apply(configure.Replace(w.read(dir + name + ".yaml")))
	}
	w.awaitRollout(1)
}

func TestFlannelNeedsTheRangeAndThePrivateInterface(t *testing.T) {
	w := newWorld(t, kubernetes.Kubeadm).found()
	w.apply(w.read("../mirror/manifests/flannel.yaml"))
	w.awaitStuck("kube-flannel-ds", "private interface")
	w.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-flannel-cfg, namespace: kube-flannel}, data: {net-conf.json: '{"Network": "10.42.0.0/16"}'}}`)
	w.awaitStuck("kube-flannel-ds", "doesn't contain")
}

// running returns a k3s cluster of one node, with its addons rolled out.
func running(t *testing.T) *world {
	w := newWorld(t, kubernetes.K3s).found()
	w.applySecret(cloudToken)
	w.install("cloud-controller", "csi")
	w.awaitRollout(1)
	return w
}

func TestMisconfiguredNodesNeverCount(t *testing.T) {
	w := running(t)
	renamed, public := w.machine("web-1"), w.machine("web-2")
	renamed.Name, public.OverlayAddress = "no-such-server", netip.Addr{}
	w.join(renamed, public, w.machine("web-3"))

	w.eventually("the sound node is ready", func() bool { return slices.Contains(w.cluster.ReadyNodes(), "web-3") })
	require.Equal(t, []string{"cp-1", "web-3"}, w.cluster.ReadyNodes())
}

func TestTaintsKeepTheCloudControllerOff(t *testing.T) {
	w := newWorld(t, kubernetes.K3s).found(corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule})
	w.applySecret(cloudToken)
	w.install("cloud-controller")
	w.awaitStuck(ccm, "Unschedulable")
	w.join(w.machine("web-1"))
	w.awaitRollout(2)
}

func TestStalledWorkloadMissesItsDeadline(t *testing.T) {
	w := newWorld(t, kubernetes.K3s).found()
	w.clusters.Stall(ccm)
	w.applySecret(cloudToken)
	w.install("cloud-controller")
	w.awaitStuck(ccm, "ImagePullBackOff")
	w.eventually("the deadline passes", func() bool {
		deployment, _ := kubernetes.Get[*appsv1.Deployment](w.cluster, "kube-system", ccm)
		return deployment.Status.Conditions[1].Reason == "ProgressDeadlineExceeded"
	})
}

func TestNodeGoesWithItsServer(t *testing.T) {
	w := running(t)
	w.join(w.machine("web-1"), w.machine("web-2"))
	w.awaitRollout(3)

	w.nodes["web-1"].Stop()
	w.nodes["web-2"].Stop()
	w.awaitReady("cp-1")
	require.Contains(t, w.taints("web-1"), "node.kubernetes.io/unreachable:NoExecute")

	w.deleteServer("web-2")
	w.awaitGone("web-2")
	require.NotNil(t, w.node("web-1"))
}

func (w *world) deleteServer(name string) {
	server, err := w.api.FindServer(cloudToken, name)
	require.NoError(w, err)
	_, _, err = w.cloud.Server.DeleteWithResult(w.Context(), &hcloud.Server{ID: server.ID})
	require.NoError(w, err)
}

func TestNewTokenReachesTheCloudControllerWithItsRestart(t *testing.T) {
	w := running(t)
	late := w.machine("web-1")
	w.api.AddToken("p", hetzner.Token{Secret: "new"})
	w.applySecret("new")
	w.api.RevokeToken(cloudToken)

	w.join(late)
	w.eventually("the node is up", func() bool { return len(w.node("web-1").Status.Conditions) > 0 })
	require.Equal(t, []string{"cp-1"}, w.cluster.ReadyNodes())

	_, err := dynamic.NewForConfigOrDie(w.admin()).Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace("kube-system").
		Patch(t.Context(), ccm, types.StrategicMergePatchType, []byte(`{"spec":{"template":{"metadata":{"annotations":{"restart":"1"}}}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	w.awaitReady("cp-1", "web-1")
}

func TestHundredNodes(t *testing.T) {
	w := running(t)
	for i := range 99 {
		w.join(w.machine(fmt.Sprint("web-", i)))
	}
	w.awaitRollout(100)
}

func (w *world) resources(kind string) []hetzner.Resource {
	return slices.DeleteFunc(w.api.Inventory("p"), func(r hetzner.Resource) bool { return r.Kind != kind })
}

func (w *world) awaitTargets(count int) {
	w.eventually("the load balancer follows the nodes", func() bool {
		balancers, err := w.cloud.LoadBalancer.All(w.Context())
		return err == nil && len(balancers[0].Targets) == count
	})
}

func TestServiceGetsALoadBalancer(t *testing.T) {
	w := running(t)
	w.apply(`{apiVersion: v1, kind: Service, metadata: {name: web, namespace: default}, spec: {type: LoadBalancer, ports: [{port: 80}]}}`)
	var service *corev1.Service
	w.eventually("the Service has an address", func() bool {
		service, _ = kubernetes.Get[*corev1.Service](w.cluster, "default", "web")
		return len(service.Status.LoadBalancer.Ingress) > 0
	})

	balancers, err := w.cloud.LoadBalancer.All(t.Context())
	require.NoError(t, err)
	require.Len(t, balancers, 1)
	require.Equal(t, map[string]string{"hcloud-ccm/service-uid": string(service.UID)}, balancers[0].Labels)
	require.Equal(t, w.private.ID, balancers[0].PrivateNet[0].Network.ID)
	require.Equal(t, 80, balancers[0].Services[0].ListenPort)
	require.Len(t, balancers[0].Targets, 1)

	w.join(w.machine("web-1"), w.machine("web-2"))
	w.awaitTargets(3)
	require.NoError(t, w.core().Nodes().Delete(t.Context(), "web-1", metav1.DeleteOptions{}))
	w.awaitTargets(2)

	require.Equal(t, http.StatusOK, w.status(w.admin(), "DELETE", "/api/v1/namespaces/default/services/web"))
	w.eventually("both are gone", func() bool {
		_, exists := kubernetes.Get[*corev1.Service](w.cluster, "default", "web")
		return !exists && len(w.resources("load_balancer")) == 0
	})
}

func TestManagedCertificateOutlivesItsService(t *testing.T) {
	w := running(t)
	w.apply(`
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: default
  annotations:
    load-balancer.hetzner.cloud/certificate-type: managed
    load-balancer.hetzner.cloud/http-managed-certificate-domains: example.com
spec: {type: LoadBalancer, ports: [{port: 443}]}
`)
	w.eventually("there is a load balancer", func() bool { return len(w.resources("load_balancer")) == 1 })
	require.Equal(t, http.StatusOK, w.status(w.admin(), "DELETE", "/api/v1/namespaces/default/services/web"))
	w.eventually("it is gone", func() bool { return len(w.resources("load_balancer")) == 0 })
	require.Len(t, w.resources("certificate"), 1)
}

func TestClaimGetsAVolumeOnceItIsUsed(t *testing.T) {
	w := running(t)
	w.apply(`
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: unused, namespace: default}, spec: {resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default}, spec: {resources: {requests: {storage: 1Gi}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db, namespace: default}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: db}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
`)
	w.eventually("the pod runs", func() bool {
		db, _ := kubernetes.Get[*appsv1.Deployment](w.cluster, "default", "db")
		return db.Status.ReadyReplicas == 1
	})
	volumes := w.resources("volume")
	require.Len(t, volumes, 1)
	require.Subset(t, volumes[0].Labels, map[string]string{"managed-by": "csi-driver", "pvc-name": "data", "owner": "test"})

	require.Equal(t, http.StatusOK, w.status(w.admin(), "DELETE", "/api/v1/namespaces/default/persistentvolumeclaims/data"))
	w.eventually("the volume is gone", func() bool { return len(w.resources("volume")) == 0 })
}
