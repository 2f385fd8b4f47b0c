package addons

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/slipway/slipway/internal/kube"
)

// setEnv sets variables in a container. The build fails if the workload is missing.
func setEnv(w kube.Workload, container string, env ...corev1.EnvVar) types.Patch {
	return types.Patch{Patch: fmt.Sprintf(
		`{"apiVersion": "apps/v1", "kind": %q, "metadata": {"namespace": %q, "name": %q},
		"spec": {"template": {"spec": {"containers": [{"name": %q, "env": %s}]}}}}`,
		w.Kind, w.Namespace, w.Name, container, document(env))}
}

// annotatePods sets an annotation in a workload's pod template.
func annotatePods(w kube.Workload, key, value string) types.Patch {
	return types.Patch{Patch: fmt.Sprintf(
		`{"apiVersion": "apps/v1", "kind": %q, "metadata": {"namespace": %q, "name": %q},
		"spec": {"template": {"metadata": {"annotations": {%q: %q}}}}}`,
		w.Kind, w.Namespace, w.Name, key, value)}
}

// appendArg adds an argument to a workload's first container, where it wins over an earlier one of the
// same name. A merge patch would replace the whole list.
func appendArg(w kube.Workload, container, arg string) types.Patch {
	const first = "/spec/template/spec/containers/0"
	return types.Patch{
		Target: &types.Selector{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name},
		Patch: fmt.Sprintf(`[{"op": "test", "path": "%[1]s/name", "value": %[2]q}, {"op": "add", "path": "%[1]s/args/-", "value": %[3]s}]`,
			first, container, document(arg)),
	}
}

// setConfig replaces one entry of a ConfigMap.
func setConfig(namespace, name, key, value string) types.Patch {
	return types.Patch{Patch: fmt.Sprintf(
		`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": %q, "name": %q}, "data": {%q: %s}}`,
		namespace, name, key, document(value))}
}

// stopBeforeStarting has a Deployment roll with no pod to spare. One that holds a port of its host
// could otherwise never roll on a cluster of one node.
func stopBeforeStarting(w kube.Workload) types.Patch {
	return types.Patch{Patch: fmt.Sprintf(
		`{"apiVersion": "apps/v1", "kind": %q, "metadata": {"namespace": %q, "name": %q},
		"spec": {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}}`,
		w.Kind, w.Namespace, w.Name)}
}
