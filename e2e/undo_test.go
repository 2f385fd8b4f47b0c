package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/e2e/harness"
)

func TestFailureAtEachStageIsUndone(t *testing.T) {
	t.Parallel()
	const raiseLimit, lookCloser = "raise the limit", "--keep-on-failure"
	for _, c := range []struct {
		stage, file, fault  string
		step, cause, advice string
	}{
		{"network", single, "quota:resource=networks,limit=1", "network", "network.limit", raiseLimit},
		{"firewall", pair, "quota:resource=firewalls,limit=2", "firewall", "firewall.limit", raiseLimit},
		{"placement group", pair, "quota:resource=placement_groups,limit=2", "placement group", "placement.group.limit", raiseLimit},
		{"SSH key", single, "error:code=forbidden,method=POST,path=/ssh_keys", "SSH key", "forbidden", "Read & Write"},
		{"load balancer", balanced, "quota:resource=load_balancers,limit=1", "load balancer", "load.balancer.limit", raiseLimit},
		{"server out of stock", pair, "no-stock:type=cx33,hidden=true", "server", "resource_unavailable", "another server type"},
		{"server not delivered", single, "failed-action:command=create_server", "server", "create_server failed", "try again later"},
		{"rescue", coreOS + single, "error:code=resource_locked,path=/servers/*/actions/enable_rescue", "rescue", "resource_locked", "support"},
		{"disk", coreOS + single, "corrupt-download:file=*.raw.xz", "disk", "SHA-256", "check the hash"},
		{"boot", single, "never-boots", "boot", "SSH", "port 22"},
		{"host key", single, "wrong-host-key", "boot", "host key", "check that"},
		{"install", pair, "corrupt-download:file=k3s", "install", "SHA-256", "check the hash"},
		{"first control plane", kubeadm + single, "program-fails:program=kubeadm init", "first control plane", "kubeadm", lookCloser},
		{"control plane joins", kubeadm + balanced, "program-fails:program=kubeadm join", "join", "kubeadm", lookCloser},
		{"worker joins", pair, "program-fails:program=systemctl start,server=*-web-*", "join", "systemctl", lookCloser},
		{"cloud controller", single, "never-rolls-out:workload=hcloud-cloud-controller-manager", "addons", "hcloud-cloud-controller-manager", lookCloser},
		{"last addon", single, "never-rolls-out:workload=hcloud-csi-controller", "addons", "hcloud-csi-controller", lookCloser},
	} {
		t.Run(c.stage, func(t *testing.T) {
			w := harness.Start(t, deadlinesFor(c.fault)...)
			before := w.AddNeighbours()
			w.Inject(c.fault)

			w.Fails("create", "-f", w.File(c.file)).Says(`step "[^"]*`+c.step, c.cause, c.advice, "nothing is left")

			w.RequireGone(before)
			require.NoFileExists(t, w.Kubeconfig)
		})
	}
}

func TestCancelAtEachStageIsUndone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		stage, file string
		moment      harness.Moment
	}{
		{"preflight", single, harness.Request("GET /server_types")},
		{"network", single, harness.Request("POST /networks")},
		{"firewall", single, harness.Reply("POST /firewalls")},
		{"placement group", single, harness.Request("POST /placement_groups")},
		{"SSH key", single, harness.Reply("POST /ssh_keys")},
		{"load balancer", balanced, harness.Request("POST /load_balancers")},
		{"server", pair, harness.Request("POST /servers")},
		{"rescue", coreOS + single, harness.Reply("POST /servers/*/actions/enable_rescue")},
		{"disk", coreOS + single, harness.Command("*", "dd")},
		{"boot", single, harness.Command("*", "cloud-init status")},
		{"install", single, harness.Command("*", "curl")},
		{"first control plane", single, harness.Command("*", "systemctl enable k3s")},
		{"control plane joins", kubeadm + balanced, harness.Command("*", "kubeadm join")},
		{"worker joins", pair, harness.Command("*-web-*", "systemctl enable k3s-agent")},
	} {
		t.Run(c.stage, func(t *testing.T) {
			w := harness.Start(t)
			before := w.AddNeighbours()
			create, gate := w.BeginUntil(c.moment, "create", "-f", w.File(c.file))

			w.Must("cancel", w.Name, "--detach")
			gate.Open()

			create.Wait().Exits(harness.Failed).Says("cancelled", "nothing is left")
			w.RequireGone(before)
		})
	}
	t.Run("addons", func(t *testing.T) {
		w := harness.Start(t)
		before := w.AddNeighbours()
		w.Inject("never-rolls-out:workload=hcloud-csi-controller")
		w.Must("create", "-f", w.File(single), "--detach")
		w.Eventually("only the addon is missing", func() bool {
			return len(w.Clusters.All()) > 0 && len(w.Clusters.All()[0].ReadyNodes()) > 0
		})

		w.Must("cancel", w.Name).Says("undone")

		w.RequireGone(before)
	})
}

func TestDeleteJumpsAheadOfACreate(t *testing.T) {
	w := harness.Start(t)
	w.BeginUntil(harness.Command("*", "curl"), "create", "-f", w.File(pair))

	w.Delete()

	w.RequireGone(harness.Snapshot{})
}

func TestQuotaErrorIsNotRetriedAndNamesTheLimit(t *testing.T) {
	w := harness.Start(t)
	w.Inject("quota:resource=servers,limit=2")

	w.Fails("create", "-f", w.File(harness.Pools(1, 2))).Says("quota", "server.limit", "raise the limit", "nothing is left")

	require.Len(t, w.Requests("POST /servers"), 3)
	w.RequireGone(harness.Snapshot{})
}
