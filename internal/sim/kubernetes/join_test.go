package kubernetes_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/kubernetes"
)

func TestJoinRefusesWhatTheRealProgramsWould(t *testing.T) {
	type (
		join = kubernetes.JoinConfig
		node = kubernetes.NodeConfig
	)
	otherHash := strings.Repeat("0", 64)
	for want, c := range map[string]struct {
		distribution kubernetes.Distribution
		spoil        func(*join, *node)
	}{
		"not authorized":          {kubernetes.K3s, func(j *join, _ *node) { j.ControlPlane = true }},
		"CA hash does not match":  {kubernetes.K3s, func(j *join, _ *node) { j.Token = "K10" + otherHash + "::node:" + agentToken }},
		"not other.test":          {kubernetes.K3s, func(j *join, _ *node) { j.Server = "other.test:6443" }},
		"connection refused":      {kubernetes.K3s, func(j *join, _ *node) { j.Server = apiName + ":9345" }},
		"node password rejected":  {kubernetes.K3s, func(_ *join, n *node) { n.Name = "cp-1" }},
		"not found in the host's": {kubernetes.K3s, func(_ *join, n *node) { n.Address = netip.MustParseAddr("10.0.9.9") }},
		"--node-labels":           {kubernetes.K3s, func(_ *join, n *node) { n.Labels = map[string]string{"node-role.kubernetes.io/web": ""} }},
		"does not know":           {kubernetes.Kubeadm, func(j *join, _ *node) { j.Token = "zzzzzz.0123456789abcdef" }},
		"are pinned":              {kubernetes.Kubeadm, func(j *join, _ *node) { j.CACertHashes = []string{"sha256:" + otherHash} }},
		"mismatch":                {kubernetes.Kubeadm, func(j *join, _ *node) { j.ControlPlane, j.Shared = true, map[string]string{"sa.key": "other"} }},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, c.distribution).found()
			join, node := w.joinConfig(false), w.machine("web-1")
			c.spoil(&join, &node)
			_, err := w.clusters.Join(t.Context(), join, node)
			require.ErrorContains(t, err, want)
		})
	}
}

func TestSecureTokenNamesTheBytesOfTheCA(t *testing.T) {
	w := newWorld(t, kubernetes.K3s).found()
	join := w.joinConfig(false)
	join.Token = fmt.Sprintf("K10%x::node:%s", sha256.Sum256(w.config.ServerCA.Certificate), agentToken)
	_, err := w.clusters.Join(t.Context(), join, w.machine("web-1"))
	require.NoError(t, err)
}

func TestEtcdAdmitsOneLearnerAtATime(t *testing.T) {
	w := newWorld(t, kubernetes.K3s).found()
	second, err := w.clusters.Join(t.Context(), w.joinConfig(true), w.machine("cp-2"))
	require.NoError(t, err)
	third := w.machine("cp-3")

	_, err = w.clusters.Join(t.Context(), w.joinConfig(true), third)
	require.ErrorIs(t, err, kubernetes.ErrUnavailable)

	require.NoError(t, second.Start(t.Context()))
	w.join(third)
	require.Equal(t, []string{"cp-1", "cp-2", "cp-3"}, w.cluster.Members())
}

func TestAPINeedsQuorum(t *testing.T) {
	w := newWorld(t, kubernetes.K3s).found()
	w.join(w.machine("cp-2"), w.machine("cp-3"))

	w.nodes["cp-3"].Stop()
	require.Equal(t, http.StatusOK, w.status(w.admin(), "GET", "/readyz"))
	w.nodes["cp-2"].Stop()
	require.Equal(t, http.StatusInternalServerError, w.status(w.admin(), "GET", "/readyz"))
	require.NoError(t, w.nodes["cp-2"].Start(t.Context()))
	require.Equal(t, http.StatusOK, w.status(w.admin(), "GET", "/readyz"))
}

func TestDeadMemberBlocksItsReplacement(t *testing.T) {
	for distribution, membersLeft := range map[kubernetes.Distribution]int{kubernetes.K3s: 2, kubernetes.Kubeadm: 3} {
		t.Run(string(distribution), func(t *testing.T) {
			w := newWorld(t, distribution).found()
			w.join(w.machine("cp-2"), w.machine("cp-3"))
			w.nodes["cp-3"].Stop()

			_, err := w.clusters.Join(t.Context(), w.joinConfig(true), w.machine("cp-4"))
			require.ErrorContains(t, err, "unhealthy cluster")

			require.Equal(t, http.StatusOK, w.status(w.admin(), "DELETE", "/api/v1/nodes/cp-3"))
			w.awaitGone("cp-3")
			require.Len(t, w.cluster.Members(), membersLeft)
		})
	}
}
