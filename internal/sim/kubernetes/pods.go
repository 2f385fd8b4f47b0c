package kubernetes

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A sandbox is the running state behind a Pod object that has a node.
type sandbox struct {
	// kubelet and bootID say where its containers were started. They do not outlive either.
	kubelet *Node
	bootID  string
	// processes are its containers, from the moment at which it is ready until it is told to stop.
	processes []process
	// published is the state in its Pod object.
	published podState
	// startedAt is when nothing more kept it from starting. The others are zero unless they apply.
	startedAt, stoppingAt, taintedAt time.Time
}

// passTo keeps the containers when k3s starts with new data, as they outlive it.
func (box *sandbox) passTo(kubelet *Node) {
	box.kubelet = kubelet
	for i := range box.processes {
		box.processes[i].kubelet = kubelet
	}
}

// A podState is what a kubelet reports: a pod is ready, or waits for a reason.
type podState struct {
	ready           bool
	reason, message string
}

func (p *pass) runPods() {
	for _, pod := range list[*corev1.Pod](p.store) {
		if pod.Spec.NodeName == "" {
			continue
		}
		node, exists := get[*corev1.Node](p.store, "", pod.Spec.NodeName)
		if !exists {
			p.deleteLocked(pod, new(int64(0)))
			continue
		}
		if p.sandboxes[pod.UID] == nil {
			p.sandboxes[pod.UID] = &sandbox{}
		}
		p.runPod(pod, node, p.sandboxes[pod.UID])
	}
}

// runPod leaves a pod on a silent node as it is, even a deleted one: only its kubelet can end it.
func (p *pass) runPod(pod *corev1.Pod, node *corev1.Node, box *sandbox) {
	switch kubelet := p.kubelets[node.Name]; {
	case pod.DeletionTimestamp == nil && p.hasOutstayed(pod, node, box):
		p.deleteLocked(pod, nil)
	case !kubelet.reports():
		if box.published.ready && readyCondition(node).Status == corev1.ConditionUnknown {
			p.publish(pod, box, podState{})
		}
	case pod.DeletionTimestamp != nil:
		p.stopPod(pod, box)
	case hasEnded(pod):
		box.processes = nil
	default:
		p.publish(pod, box, p.startPod(pod, node, box, kubelet))
	}
}

func (p *pass) stopPod(pod *corev1.Pod, box *sandbox) {
	box.processes = nil
	wait := min(p.world.options.Waits.Drain, p.world.scaled(seconds(*pod.DeletionGracePeriodSeconds)))
	if pod.Status.Phase != corev1.PodRunning || p.hasPassed(wait, p.firstSeen(&box.stoppingAt)) {
		p.deleteLocked(pod, new(int64(0)))
	}
}

// startPod takes a pod as far as it can go. Once it runs, it reads nothing again.
func (p *pass) startPod(pod *corev1.Pod, node *corev1.Node, box *sandbox, kubelet *Node) podState {
	if p.config.Distribution == K3s && box.kubelet != kubelet && box.bootID == kubelet.current.BootID {
		box.passTo(kubelet)
	}
	if box.kubelet != kubelet || box.bootID != kubelet.current.BootID {
		box.kubelet, box.bootID, box.processes, box.startedAt = kubelet, kubelet.current.BootID, nil, time.Time{}
	}
	if box.processes != nil {
		return podState{ready: true}
	}
	processes, reason, err := p.preparePod(pod, node, kubelet)
	if err != nil {
		box.startedAt = time.Time{}
		return podState{reason: reason, message: err.Error()}
	}
	if !p.hasPassed(p.world.options.Waits.Rollout, p.firstSeen(&box.startedAt)) {
		return podState{reason: "ContainerCreating"}
	}
	for _, process := range processes {
		if err := p.startProgram(process, node); err != nil {
			return podState{reason: crashLoop, message: err.Error()}
		}
	}
	box.processes = processes
	return podState{ready: true}
}

// preparePod does what the kubelet does before any container runs.
func (p *pass) preparePod(pod *corev1.Pod, node *corev1.Node, kubelet *Node) (processes []process, reason string, err error) {
	switch {
	case !pod.Spec.HostNetwork && !isReady(node):
		return nil, "ContainerCreating", fmt.Errorf("the network of node %s is not ready", node.Name)
	case p.world.isStalled(workloadName(pod)):
		return nil, "ImagePullBackOff", fmt.Errorf("back-off pulling image %q", pod.Spec.Containers[0].Image)
	}
	volumes, err := p.mountVolumes(pod.Namespace, pod.Spec.Volumes, node)
	if err != nil {
		return nil, "ContainerCreating", err
	}
	for _, container := range pod.Spec.Containers {
		process, err := p.newProcess(pod.Namespace, container, volumes, kubelet)
		if err != nil {
			return nil, "CreateContainerConfigError", err
		}
		processes = append(processes, process)
	}
	return processes, "", nil
}
