package handover_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/distro"
	"github.com/slipway/slipway/internal/handover"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

func TestAnExportOpensWholeUnderAnotherKey(t *testing.T) {
	old, err := secret.NewKey()
	require.NoError(t, err)
	heir, err := secret.NewKey()
	require.NoError(t, err)
	kubeadm, err := distro.For(spec.Kubeadm)
	require.NoError(t, err)
	record := state.Record{Cluster: state.Cluster{
		ID: "id", Keys: kubeadm.NewKeys(old), Settings: state.Settings{Token: old.Seal("the token")},
		Secrets: map[string]secret.Sealed{spec.SecretKeyKey: old.Seal("the bucket's key")},
	}}
	export, err := handover.Export(old, record, "pässphrase")
	require.NoError(t, err)

	// As mail or an editor would leave it.
	saved := "\ufeff\r\n" + strings.ReplaceAll(string(export), "\n", "  \r\n") + "\r\n"
	imported, err := handover.Import(heir, strings.NewReader(saved), "pässphrase")
	require.NoError(t, err)

	require.Zero(t, imported.Cluster.Settings, "the token stays behind")
	record.Cluster.Settings = state.Settings{}
	require.Equal(t, opened(t, old, record), opened(t, heir, imported))

	_, err = handover.Import(heir, bytes.NewReader(export), "another")
	require.ErrorContains(t, err, "the passphrase is not")
	for _, damaged := range []string{"", "name: prod\n", string(export[:len(export)/2])} {
		_, err = handover.Import(heir, strings.NewReader(damaged), "pässphrase")
		require.ErrorContains(t, err, "not a whole file")
	}
}

// opened is the record as JSON with every secret in clear. It finds them by their looks, where Reseal goes by types.
func opened(t *testing.T, key *secret.Key, r state.Record) string {
	text, err := json.Marshal(r)
	require.NoError(t, err)
	parts := strings.Split(string(text), `"`)
	for i, part := range parts {
		if secret.Sealed(part).IsSealed() {
			parts[i], err = key.Open(secret.Sealed(part))
			require.NoError(t, err)
		}
	}
	require.Contains(t, parts, "the bucket's key")
	return strings.Join(parts, `"`)
}
