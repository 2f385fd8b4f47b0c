//go:build full

package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim"
	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/kubernetes"
)

func TestTokenIsSwappedOnlyForOneOfTheSameProject(t *testing.T) {
	w := harness.Start(t, harness.Sim(func(o *sim.Options) { o.Projects = []string{"other"} }))
	w.Create(single)
	fresh, readOnly := harness.NewToken(), harness.NewToken()
	w.API.AddToken(sim.DefaultProject, hetzner.Token{Secret: fresh})
	w.API.AddToken(sim.DefaultProject, hetzner.Token{Secret: readOnly, ReadOnly: true})
	inCluster := func() string {
		secret, _ := kubernetes.Get[*corev1.Secret](w.Kubernetes(), "kube-system", "hcloud")
		return string(secret.Data["token"])
	}

	w.With("HCLOUD_TOKEN="+w.Token("other")).Fails("token", w.Name).Says("project", "Nothing was changed")
	w.With("HCLOUD_TOKEN="+readOnly).Fails("token", w.Name).Says("Read & Write")
	require.Equal(t, w.Settings.Token, inCluster())

	w.API.RevokeToken(w.Settings.Token)
	w.Fails("scale", w.Name, "web", "1").Says("slipway token")
	w.With("HCLOUD_TOKEN="+fresh).Must("token", w.Name)

	require.Equal(t, fresh, inCluster())
	w.Must("scale", w.Name, "web", "1")
	w.RequireRunning(1, 1)
	require.NotContains(t, histories(t, w), fresh)
}
