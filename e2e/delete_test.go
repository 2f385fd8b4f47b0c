package e2e_test

import (
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim"
	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/kubernetes"
)

const (
	plainService = `{apiVersion: v1, kind: Service, metadata: {name: web, namespace: default}, spec: {type: LoadBalancer, ports: [{port: 80}]}}`

	serviceWithCertificate = `
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: default
  annotations:
    load-balancer.hetzner.cloud/certificate-type: managed
    load-balancer.hetzner.cloud/http-managed-certificate-domains: shop.example.com
spec: {type: LoadBalancer, ports: [{port: 443}]}`

	database = `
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
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]`
)

// expose applies the Service "web" and waits for its address.
func expose(w *harness.World, service string) {
	w.Apply(service)
	w.Eventually("the Service has an address", func() bool {
		web, _ := kubernetes.Get[*corev1.Service](w.Kubernetes(), "default", "web")
		return len(web.Status.LoadBalancer.Ingress) > 0
	})
}

// runDatabase starts a pod with a volume, and returns the volume.
func runDatabase(w *harness.World) hetzner.Resource {
	w.Apply(database)
	w.Eventually("the database runs", func() bool {
		db, _ := kubernetes.Get[*appsv1.Deployment](w.Kubernetes(), "default", "db")
		return db.Status.ReadyReplicas == 1
	})
	volumes := w.All("volume")
	return volumes[len(volumes)-1]
}

func TestPlainServiceGetsAnAddressAndTargets(t *testing.T) {
	w := harness.Start(t)
	w.Create(pair)

	expose(w, plainService)

	balancers, err := w.Cloud.LoadBalancer.All(t.Context())
	require.NoError(t, err)
	require.Len(t, balancers, 1)
	require.NotEmpty(t, balancers[0].Targets)
	for _, target := range balancers[0].Targets {
		require.True(t, target.UsePrivateIP, "the firewall would block a public target")
	}
}

func TestDeleteTakesServiceLoadBalancersAndKeepsVolumes(t *testing.T) {
	w := harness.Start(t)
	before := w.AddNeighbours()
	w.Create(single)
	expose(w, serviceWithCertificate)
	volume := runDatabase(w)
	w.Must("resources", w.Name).Says("load balancer", volume.Name)

	w.Delete().Says("kept", volume.Name)

	_, err := w.Cloud.Volume.Delete(t.Context(), &hcloud.Volume{ID: volume.ID})
	require.NoError(t, err, "the volume is still there")
	w.RequireGone(before)
}

func TestDeleteWorksWithEveryNodeDead(t *testing.T) {
	w := harness.Start(t)
	before := w.AddNeighbours()
	w.Create(pair)
	expose(w, plainService)
	runDatabase(w)
	servers := w.Owned("server")
	w.PowerOff(servers[0].ID)
	w.PowerOff(servers[1].ID)
	w.RemoveServer(servers[1].ID)

	w.Delete("--delete-volumes")

	w.RequireGone(before)
}

func TestDeleteNamesAForeignLoadBalancerThatHoldsTheNetwork(t *testing.T) {
	w := harness.Start(t)
	w.Create(single)
	foreign := w.AddLoadBalancer("by-hand", &hcloud.Network{ID: w.Owned("network")[0].ID}, nil)

	w.Fails("delete", w.Name, "--yes").Says("by-hand", "detach", `(?s)left.*network `+w.Name)
	require.Len(t, w.Inventory(), 2, "only the network and the foreign load balancer stay")

	w.RemoveLoadBalancer(foreign.ID)
	w.Delete()
	w.RequireGone(harness.Snapshot{})
}

func TestDeleteNeedsNeitherStockNorThisShellsProject(t *testing.T) {
	w := harness.Start(t, harness.Sim(func(o *sim.Options) { o.Projects = []string{"other"} }))
	w.Create(single)
	w.Inject("no-stock:type=cx23")
	elsewhere := w.With("HCLOUD_TOKEN=" + w.Token("other"))

	elsewhere.RequireRunning(1, 0)
	elsewhere.Must("resources", w.Name).Says("cx23")
	elsewhere.Delete()

	w.RequireGone(harness.Snapshot{})
}
