package monitor_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/kube"
	"github.com/slipway/slipway/internal/monitor"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

var waits = timing.New(1)

// A world has one control plane, the pool web, which repairs itself, and the pool batch, which follows its pods up to five nodes.
type world struct {
	*testing.T
	kube.Snapshot
	record  state.Record
	monitor *monitor.Monitor
	now     time.Time
}

func newWorld(t *testing.T, web, batch int) *world {
	t.Parallel()
	file, err := spec.Parse(fmt.Appendf(nil, `pools: [{name: cp, role: control-plane, type: cx23}, {name: web, type: cx23, count: %d, autoRepair: true},
  {name: batch, type: cax21, count: %d, autoscale: {min: 0, max: 5}, nodeLabels: {work: batch}, taints: ["batch:NoSchedule"]}]`, web, batch))
	require.NoError(t, err)
	w := &world{T: t, now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	w.record.Cluster = state.Cluster{Spec: file, Pins: state.Pins{Machines: map[string]state.Machine{"batch": {Arch: "arm64", Cores: 4, MemoryGB: 8, DiskGB: 80}}}}
	for _, pool := range file.Pools {
		for i := range pool.Count {
			name := fmt.Sprint(pool.Name, "-", i+1)
			w.record.Nodes = append(w.record.Nodes, state.Node{Name: name, Pool: pool.Name, Role: pool.Role, Phase: state.Ready})
			w.Nodes = append(w.Nodes, corev1.Node{
				Name: name, Labels: map[string]string{"work": pool.Name, corev1.LabelHostname: name},
				Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourcePods: resource.MustParse("110")}},
			})
			w.report(corev1.ConditionTrue, "", name)
		}
	}
	w.monitor = monitor.New(&w.record, monitor.Health{})
	return w
}

func (w *world) report(ready corev1.ConditionStatus, message string, names ...string) {
	for i, node := range w.Nodes {
		if slices.Contains(names, node.Name) {
			w.Nodes[i].Status.Conditions = []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: ready, Message: message, LastTransitionTime: metav1.NewTime(w.now),
			}}
		}
	}
}

func (w *world) fail(names ...string) {
	w.report(corev1.ConditionFalse, "the kubelet is down", names...)
}

func (w *world) forget(name string) {
	w.Nodes = slices.DeleteFunc(w.Nodes, func(n corev1.Node) bool { return n.Name == name })
}

// run adds a pod that needs most of a batch node. With no node it is pending.
func (w *world) run(node string) *corev1.Pod {
	pod := corev1.Pod{Spec: corev1.PodSpec{
		NodeName: node, NodeSelector: map[string]string{"work": "batch"}, Tolerations: []corev1.Toleration{{Key: "batch", Operator: corev1.TolerationOpExists}},
		Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("3")}}}},
	}}
	if node == "" {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	}
	w.Pods = append(w.Pods, pod)
	return &w.Pods[len(w.Pods)-1]
}

// lookAfter lets time pass and takes a look. Whatever that asks for must be a change that a plan accepts.
func (w *world) lookAfter(d time.Duration) monitor.Report {
	w.now = w.now.Add(d)
	report := w.monitor.See(w.Snapshot, w.now)
	for _, intent := range []*plan.Intent{report.Repair, report.Resize} {
		if intent != nil {
			_, err := plan.Desire(&w.record, *intent, w.now)
			require.NoError(w, err)
			require.True(w, intent.Automatic)
		}
	}
	return report
}

func TestANodeIsRepairedAfterTheDeadline(t *testing.T) {
	w := newWorld(t, 3, 0)
	w.fail("web-2")
	first := w.lookAfter(0)
	require.Equal(t, map[string]monitor.Trouble{"web-2": {Reason: "the kubelet is down", Since: w.now}}, first.Health.Nodes)

	w.monitor = monitor.New(&w.record, first.Health)
	require.Nil(t, w.lookAfter(waits.Repair-time.Second).Repair)
	require.Equal(t, []string{"web-2"}, w.lookAfter(time.Second).Repair.Replace)
}

func TestRepair(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		web int
		// befall comes before the first look, and meanwhile before the second.
		befall, meanwhile func(*world)
		wait              time.Duration
		want              []string
		heldBack          string
	}{
		"a server that is gone, soon": {web: 3, befall: func(w *world) { w.forget("web-1") }, wait: 3 * waits.Look, want: []string{"web-1"}},
		"a fifth of the nodes":        {web: 9, befall: func(w *world) { w.fail("web-1", "web-2") }, wait: waits.Repair, want: []string{"web-1", "web-2"}},
		"not more than that":          {web: 9, befall: func(w *world) { w.fail("web-1", "web-2", "cp-1") }, wait: waits.Repair, heldBack: "3 of 10 nodes"},
		"not without autoRepair":      {web: 3, befall: func(w *world) { w.fail("cp-1") }, wait: waits.Repair},
		"not after a spell of health": {web: 3, befall: func(w *world) { w.fail("web-1") }, wait: waits.Repair, meanwhile: func(w *world) {
			w.report(corev1.ConditionTrue, "", "web-1")
			w.lookAfter(0)
			w.fail("web-1")
		}},
		"not after the API was unreachable": {web: 3, befall: func(w *world) { w.fail("web-1") }, wait: waits.Repair, meanwhile: func(w *world) {
			require.Equal(w, monitor.Report{Health: monitor.Health{Unreachable: "no route"}}, w.monitor.Blind("no route"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.web, 0)
			c.befall(w)
			require.Nil(t, w.lookAfter(0).Repair)
			if c.meanwhile != nil {
				c.meanwhile(w)
			}
			report := w.lookAfter(c.wait)
			if c.want == nil {
				require.Nil(t, report.Repair)
			} else {
				require.Equal(t, c.want, report.Repair.Replace)
			}
			require.Equal(t, c.heldBack == "", report.Health.HeldBack == "")
			require.Contains(t, report.Health.HeldBack, c.heldBack)
		})
	}
}

func TestAPoolThatIsShortOfNodesIsFilled(t *testing.T) {
	for name, lose := range map[string]func(*state.Record){
		"a node is missing":       func(r *state.Record) { r.Nodes = r.Nodes[:3] },
		"a removal was cut short": func(r *state.Record) { r.Nodes[3].Phase = state.Removing },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 3, 0)
			lose(&w.record)
			w.forget("web-3")
			repair := w.lookAfter(0).Repair
			require.NotNil(t, repair)
			require.Equal(t, map[string]int{"web": 3}, repair.Counts)
		})
	}
}

func TestANodeWithALocalVolumeIsLeftAloneAndStopsNoGrowth(t *testing.T) {
	w := newWorld(t, 3, 0)
	onWeb1 := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"web-1"}}
	w.Volumes = []corev1.PersistentVolume{{Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound}, Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{}},
		ClaimRef:               &corev1.ObjectReference{Namespace: "shop", Name: "data"},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onWeb1}}},
		}},
	}}}
	w.fail("web-1")
	w.lookAfter(0)
	w.run("")
	report := w.lookAfter(waits.Repair)
	require.Nil(t, report.Repair)
	require.Contains(t, report.Health.HeldBack, "shop/data")
	require.NotNil(t, report.Resize)

	w.forget("web-1")
	require.Equal(t, []string{"web-1"}, w.lookAfter(waits.Look).Repair.Replace, "the data went with the server")
}

func TestGrowth(t *testing.T) {
	t.Parallel()
	selecting := func(key, value string) func(*world) {
		return func(w *world) { w.run("").Spec.NodeSelector[key] = value }
	}
	for name, c := range map[string]struct {
		batch int
		given func(*world)
		// want is the new count, or zero for no change.
		want int
	}{
		"from zero":                      {0, func(w *world) { w.run(""); w.run("") }, 2},
		"for the pool's architecture":    {0, selecting(corev1.LabelArchStable, "arm64"), 1},
		"not for another":                {0, selecting(corev1.LabelArchStable, "amd64"), 0},
		"for the pool's location":        {0, selecting("csi.hetzner.cloud/location", "fsn1"), 1},
		"not for a pod that is repelled": {0, func(w *world) { w.run("").Spec.Tolerations = nil }, 0},
		"up to the max": {0, func(w *world) {
			for range 9 {
				w.run("")
			}
		}, 5},
		"past a node whose server is gone": {1, func(w *world) { w.forget("batch-1"); w.run("") }, 2},
		"past a node that is half removed": {1, func(w *world) { w.forget("batch-1"); w.record.Nodes[2].Phase = state.Removing; w.run("") }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, c.batch)
			c.given(w)
			if resize := w.lookAfter(0).Resize; c.want == 0 {
				require.Nil(t, resize)
			} else {
				require.Equal(t, &plan.Intent{Automatic: true, Counts: map[string]int{"batch": c.want}}, resize)
			}
		})
	}
}

func TestANodeGoesOnlyAfterStayingUnneeded(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*world){
		"undisturbed":    nil,
		"by a pod":       func(w *world) { w.run("batch-1"); w.lookAfter(0); w.Pods = w.Pods[:1] },
		"by a node down": func(w *world) { w.fail("cp-1"); w.lookAfter(0); w.report(corev1.ConditionTrue, "", "cp-1") },
		"by blindness":   func(w *world) { w.monitor.Blind("no route") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 2)
			w.run("batch-2")
			require.Nil(t, w.lookAfter(0).Resize)
			require.Nil(t, w.lookAfter(waits.Unneeded-time.Second).Resize)
			if interrupt != nil {
				interrupt(w)
				require.Nil(t, w.lookAfter(time.Second).Resize)
				require.Nil(t, w.lookAfter(waits.Unneeded-time.Second).Resize)
			}
			want := &plan.Intent{Automatic: true, Counts: map[string]int{"batch": 1}, Spare: []string{"batch-1"}}
			require.Equal(t, want, w.lookAfter(time.Second).Resize)
		})
	}
}

func TestAnUnchangedClusterIsNoNews(t *testing.T) {
	w := newWorld(t, 3, 1)
	w.run("batch-1")
	require.False(t, w.lookAfter(time.Hour).Health.Differs(monitor.Health{}))

	w.fail("web-1", "web-2")
	troubled := w.lookAfter(0).Health
	require.True(t, troubled.Differs(monitor.Health{}))
	heldBack := w.lookAfter(waits.Repair).Health
	require.True(t, heldBack.Differs(troubled))

	// The last report comes back through the workflow's history.
	var last monitor.Health
	text, err := json.Marshal(heldBack)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &last))
	w.monitor = monitor.New(&w.record, last)
	w.report(corev1.ConditionUnknown, "in other words", "web-1")
	report := w.lookAfter(time.Hour)
	require.Equal(t, monitor.Report{Health: report.Health}, report)
	require.False(t, report.Health.Differs(last))

	require.False(t, w.monitor.Blind("timeout").Health.Differs(w.monitor.Blind("no route").Health))
}
