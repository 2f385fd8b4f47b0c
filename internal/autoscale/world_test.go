package autoscale_test

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/autoscale"
	"github.com/slipway/slipway/internal/kube"
)

const (
	pending = ""
	zone    = corev1.LabelTopologyZone
)

var born = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A world's nodes have 4 CPUs and 8 GiB. It starts with the pool web, which is empty and may have ten.
type world struct {
	kube.Snapshot
	pools []autoscale.Pool
	web   *autoscale.Pool
}

func newWorld() *world {
	w := &world{pools: make([]autoscale.Pool, 0, 2)}
	w.web = w.pool("web")
	return w
}

func resources(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

func (w *world) pool(name string) *autoscale.Pool {
	w.pools = append(w.pools, autoscale.Pool{Name: name, Max: 10, Labels: map[string]string{"pool": name, zone: "fsn1"}, Capacity: resources("4", "8Gi")})
	return &w.pools[len(w.pools)-1]
}

// node adds a node that has long been Ready. The result is good until the next is added.
func (w *world) node(pool *autoscale.Pool, name string) *corev1.Node {
	node := corev1.Node{
		Name: name, CreationTimestamp: metav1.NewTime(born), Labels: map[string]string{corev1.LabelHostname: name, zone: "fsn1"}}
	node.Status.Allocatable = resources("4", "8Gi")
	node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
	setReady(&node, corev1.ConditionTrue, time.Minute)
	if pool != nil {
		pool.Nodes, node.Labels["pool"], node.Spec.Taints = append(pool.Nodes, name), pool.Name, slices.Clone(pool.Taints)
	}
	w.Nodes = append(w.Nodes, node)
	return &w.Nodes[len(w.Nodes)-1]
}

func (w *world) webNodes(names ...string) {
	for _, name := range names {
		w.node(w.web, name)
	}
}

func setReady(node *corev1.Node, status corev1.ConditionStatus, after time.Duration) {
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.NewTime(born.Add(after))}}
}

type trait func(*corev1.Pod)

// run adds pods of the ReplicaSet app.
func (w *world) run(count int, app, node, cpu string, traits ...trait) {
	for range count {
		pod := corev1.Pod{
			Namespace: "shop", Name: fmt.Sprint(app, "-", len(w.Pods)), Labels: map[string]string{"app": app},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: app, Controller: new(true)}},
			Spec:            corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: resources(cpu, "0")}}}},
		}
		if node == pending {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
		}
		for _, apply := range traits {
			apply(&pod)
		}
		w.Pods = append(w.Pods, pod)
	}
}

func daemon(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "DaemonSet" }

func tolerant(pod *corev1.Pod) {
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func hostPort(pod *corev1.Pod) {
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 443, Protocol: corev1.ProtocolTCP}}
}

func asks(name corev1.ResourceName, amount string) trait {
	return func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests[name] = resource.MustParse(amount) }
}

func selects(key, value string) trait {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{key: value} }
}

func annotated(key, value string) trait {
	return func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
}

func mounts(source corev1.VolumeSource) trait {
	return func(pod *corev1.Pod) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{VolumeSource: source})
	}
}

func claims(name string) trait {
	return mounts(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}})
}

func selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func avoidsTerm(term corev1.PodAffinityTerm) trait {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}}}
	}
}

func avoids(app, topologyKey string) trait {
	return avoidsTerm(corev1.PodAffinityTerm{LabelSelector: selector(app), TopologyKey: topologyKey})
}

func follows(app string) trait {
	return func(pod *corev1.Pod) {
		terms := []corev1.PodAffinityTerm{{LabelSelector: selector(app), TopologyKey: corev1.LabelHostname}}
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	}
}

func spread(pod *corev1.Pod) {
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selector(pod.Labels["app"]),
	}}
}

var (
	hetznerDisk = corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "csi.hetzner.cloud"}}
	localDisk   = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}}
)

// volume binds a claim to a volume that only nodes with a label can mount.
func (w *world) volume(claim string, source corev1.PersistentVolumeSource, key, value string) {
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}}
	w.Volumes = append(w.Volumes, corev1.PersistentVolume{
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: source, ClaimRef: &corev1.ObjectReference{Namespace: "shop", Name: claim},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
	})
}

func (w *world) budget(app string, allowed int32) {
	w.Budgets = append(w.Budgets, policyv1.PodDisruptionBudget{
		Namespace: "shop",
		Spec:      policyv1.PodDisruptionBudgetSpec{Selector: selector(app)},
		Status:    policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	})
}
