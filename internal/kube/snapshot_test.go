package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

func TestVolumes(t *testing.T) {
	const onA = `nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a]}]}]}}`
	var s Snapshot
	require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, `
Pods:
- {metadata: {namespace: shop}, spec: {nodeName: b, volumes: [{persistentVolumeClaim: {claimName: untied}}]}}
Volumes:
- {spec: {claimRef: {namespace: shop, name: local}, local: {path: /d}, %[1]s}, status: {phase: Bound}}
- {spec: {claimRef: {namespace: shop, name: host-path}, hostPath: {path: /d}, %[1]s}, status: {phase: Bound}}
- {spec: {claimRef: {namespace: shop, name: released}, local: {path: /d}, %[1]s}, status: {phase: Released}}
- {spec: {claimRef: {namespace: shop, name: untied}, hostPath: {path: /d}}, status: {phase: Bound}}
- {metadata: {name: pvc-1}, spec: {claimRef: {namespace: shop, name: cloud}, csi: {driver: csi.hetzner.cloud}, %[1]s}, status: {phase: Bound}}
`, onA), &s))

	require.Equal(t, []string{"shop/host-path", "shop/local"}, s.LocalVolumes("a"))
	require.Equal(t, []string{"shop/untied"}, s.LocalVolumes("b"))
	require.Empty(t, s.LocalVolumes("c"))
	require.Equal(t, []string{"pvc-1"}, s.VolumesOf("csi.hetzner.cloud"))
	require.Empty(t, s.VolumesOf("driver.longhorn.io"))
}

// A page may be empty and still not be the last.
func TestListsFollowEveryPage(t *testing.T) {
	pages := map[string]string{
		"":       `{"metadata": {"continue": "second"}, "items": [{"metadata": {"name": "a"}}]}`,
		"second": `{"metadata": {"continue": "third"}, "items": []}`,
		"third":  `{"items": [{"metadata": {"name": "b"}}]}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, pages[r.FormValue("continue")]) }))
	defer server.Close()
	client := &Client{discovery: discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL})}

	nodes, err := client.Nodes(t.Context())
	require.NoError(t, err)
	require.Len(t, nodes, 2)
	require.Equal(t, "b", nodes[1].Name)
}
