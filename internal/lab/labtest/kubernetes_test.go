//go:build lab

package labtest

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/lab/parts"
)

// kubectl runs the real one, with the kubeconfig that slipway wrote.
func kubectl(args ...string) (string, error) { return kubectlWithInput("", args...) }

func kubectlWithInput(input string, args ...string) (string, error) {
	// Without a context, kubectl would dial localhost:8080.
	if _, err := output(exec.Command("kubectl", "config", "current-context")); err != nil {
		return "", fmt.Errorf("no cluster in %s: %w", os.Getenv("KUBECONFIG"), err)
	}
	cmd := exec.Command("kubectl", append([]string{"--request-timeout=30s"}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return output(cmd)
}

func (l *lab) kubectl(args ...string) string {
	l.Helper()
	result, err := kubectl(args...)
	l.must(err)
	return result
}

func (l *lab) apply(manifest string) {
	l.Helper()
	_, err := kubectlWithInput(manifest, "apply", "--filename=-")
	l.must(err)
}

func nodes() ([]corev1.Node, error) {
	list, err := decode[corev1.NodeList](kubectl("get", "nodes", "--output=json"))
	return list.Items, err
}

// nodesAre checks that the cluster has exactly these Nodes, and that all are Ready.
func nodesAre(names ...string) error {
	all, err := nodes()
	if err != nil {
		return err
	}
	var found []string
	for _, node := range all {
		if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}) {
			return fmt.Errorf("%s is not Ready", node.Name)
		}
		found = append(found, node.Name)
	}
	return sameNames("Nodes", found, names)
}

// workload is a Deployment with a readiness probe and a graceful shutdown, a Service and a disruption budget,
// all of one name. Its pods spread evenly over a pool, and each answers with its node's name.
type workload struct {
	name, pool             string
	replicas, minAvailable int
}

const workloadManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: $NAME}
spec:
  replicas: $REPLICAS
  selector: {matchLabels: {app: $NAME}}
  template:
    metadata: {labels: {app: $NAME}}
    spec:
      nodeSelector: {slipway/pool: $POOL}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector: {matchLabels: {app: $NAME}}
      containers:
        - name: probe
          image: $IMAGE
          args: [serve, $(NODE)]
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          resources: {requests: {cpu: 50m}}
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2}
          # It serves on until every node has taken it out of the Service.
          lifecycle: {preStop: {sleep: {seconds: 10}}}
---
apiVersion: v1
kind: Service
metadata: {name: $NAME}
spec:
  selector: {app: $NAME}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: $NAME}
spec:
  minAvailable: $AVAILABLE
  selector: {matchLabels: {app: $NAME}}
`

// deploy applies a workload, or a change to it, and waits until all its pods are ready.
func (l *lab) deploy(w workload) {
	l.Helper()
	l.apply(strings.NewReplacer("$NAME", w.name, "$IMAGE", parts.ProbeImage, "$POOL", w.pool,
		"$REPLICAS", strconv.Itoa(w.replicas), "$AVAILABLE", strconv.Itoa(w.minAvailable)).Replace(workloadManifest))
	l.eventually("Deployment "+w.name+" is ready", w.ready)
}

func (w workload) ready() error {
	ready, err := kubectl("get", "deployment", w.name, "--output=jsonpath={.status.readyReplicas}")
	if err == nil && ready != strconv.Itoa(w.replicas) {
		return fmt.Errorf("%q of %d pods are ready", ready, w.replicas)
	}
	return err
}

// askFrom calls a workload's Service, by name, from a new pod on a node. It returns the node that answered.
func (l *lab) askFrom(node string, w workload) (answer string) {
	l.Helper()
	pod := "ask-" + strings.ToLower(rand.Text()[:8])
	l.apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %s, restartPolicy: OnFailure,
  containers: [{name: probe, image: %q, args: [get, "http://%s"]}]}}`, pod, node, parts.ProbeImage, w.name))
	l.eventually(fmt.Sprintf("a pod on %s has reached Service %s", node, w.name), func() error {
		phase, err := kubectl("get", "pod", pod, "--output=jsonpath={.status.phase}")
		if err != nil {
			return err
		}
		if answer, err = kubectl("logs", pod); err == nil && phase != string(corev1.PodSucceeded) {
			return fmt.Errorf("the pod is %s: %s", phase, answer)
		}
		return err
	})
	l.kubectl("delete", "pod", pod)
	return answer
}

func etcdctl(node string, args ...string) (string, error) {
	const pki = "/etc/kubernetes/pki/etcd/"
	return kubectl(append([]string{"exec", "--namespace=kube-system", "etcd-" + node, "--",
		"etcdctl", "--cacert=" + pki + "ca.crt", "--cert=" + pki + "server.crt", "--key=" + pki + "server.key"}, args...)...)
}

// etcdIs checks, through the first of them, that etcd's members are exactly these nodes and all healthy.
func etcdIs(names ...string) error {
	if _, err := etcdctl(names[0], "endpoint", "health", "--cluster"); err != nil {
		return err
	}
	list, err := decode[struct{ Members []struct{ Name string } }](etcdctl(names[0], "member", "list", "--write-out=json"))
	if err != nil {
		return err
	}
	var members []string
	for _, member := range list.Members {
		members = append(members, member.Name)
	}
	return sameNames("etcd's members", members, names)
}
