package kubernetes

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
)

// A column is part of the table that kubectl get prints.
type column struct {
	name string
	cell func(Object) string
}

// tables has the kinds with columns of their own. For the others, kubectl
// prints the name and age from the plain objects.
var tables = map[string][]column{
	"nodes": {
		{"Name", Object.GetName},
		{"Status", func(o Object) string { return nodeStatus(o.(*corev1.Node)) }},
		{"Roles", nodeRoles},
		{"Age", age},
		{"Version", func(o Object) string { return o.(*corev1.Node).Status.NodeInfo.KubeletVersion }},
	},
	"pods": {
		{"Name", Object.GetName},
		{"Status", func(o Object) string { return podStatus(o.(*corev1.Pod)) }},
		{"Age", age},
		{"Node", func(o Object) string { return cmp.Or(o.(*corev1.Pod).Spec.NodeName, "<none>") }},
	},
}

func wantsTable(r *http.Request, k *kind) bool {
	return strings.Contains(r.Header.Get("Accept"), "as=Table") && tables[k.resource.Resource] != nil
}

func tableOf(k *kind, objects []Object, meta metav1.ListMeta) metav1.Table {
	table := metav1.Table{APIVersion: metav1.SchemeGroupVersion.String(), Kind: "Table", ListMeta: meta}
	columns := tables[k.resource.Resource]
	for _, column := range columns {
		table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{Name: column.name, Type: "string"})
	}
	for _, object := range objects {
		row := metav1.TableRow{Object: runtime.RawExtension{Object: object}}
		for _, column := range columns {
			row.Cells = append(row.Cells, column.cell(object))
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

func age(object Object) string {
	return duration.HumanDuration(time.Since(object.GetCreationTimestamp().Time))
}

func nodeStatus(node *corev1.Node) string {
	status := "NotReady"
	if isReady(node) {
		status = "Ready"
	}
	if node.Spec.Unschedulable {
		status += ",SchedulingDisabled"
	}
	return status
}

func nodeRoles(node Object) string {
	var roles []string
	for _, key := range slices.Sorted(maps.Keys(node.GetLabels())) {
		if role, ok := strings.CutPrefix(key, roleLabelPrefix); ok {
			roles = append(roles, role)
		}
	}
	return cmp.Or(strings.Join(roles, ","), "<none>")
}

func podStatus(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return "Terminating"
	}
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			return waiting.Reason
		}
	}
	return string(pod.Status.Phase)
}
