package environment_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/environment"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
)

const hcloudConfig = `active_context = "first"
[preferences]
endpoint = "https://all.example.com/v1"
[[contexts]]
name = "first"
token = "one"
[[contexts]]
name = "second"
token = "two"
[contexts.preferences]
endpoint = "https://second.example.com/v1"
`

// settings reads an environment that has only these variables and this hcloud configuration, and opens its secrets.
func settings(t *testing.T, config string, variables ...string) (state.Settings, error) {
	for name := range strings.FieldsSeq("HCLOUD_TOKEN HCLOUD_ENDPOINT HCLOUD_CONTEXT SLIPWAY_CATALOG SLIPWAY_PROXY SLIPWAY_TIME_SCALE") {
		t.Setenv(name, "")
	}
	path := filepath.Join(t.TempDir(), "cli.toml")
	require.NoError(t, os.WriteFile(path, []byte(config), 0o600))
	t.Setenv("HCLOUD_CONFIG", path)
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	key, err := secret.NewKey()
	require.NoError(t, err)
	got, err := environment.Settings(key)
	opener := secret.Opener{Key: key}
	got.Token, got.Proxy = secret.Sealed(opener.Open(got.Token)), secret.Sealed(opener.Open(got.Proxy))
	require.NoError(t, opener.Err)
	return got, err
}

func TestSettings(t *testing.T) {
	here, err := os.Getwd()
	require.NoError(t, err)
	const token = "HCLOUD_TOKEN= own\r\n"
	for _, c := range []struct {
		variables []string
		want      state.Settings
	}{
		{nil, state.Settings{Token: "one", Endpoint: "https://all.example.com/v1"}},
		{[]string{"HCLOUD_CONTEXT=second"}, state.Settings{Token: "two", Endpoint: "https://second.example.com/v1"}},
		{[]string{"HCLOUD_ENDPOINT=http://127.0.0.1/v1"}, state.Settings{Token: "one", Endpoint: "http://127.0.0.1/v1"}},
		{[]string{token, "SLIPWAY_CATALOG=mine.yaml"}, state.Settings{Token: "own", Catalog: filepath.Join(here, "mine.yaml")}},
		{[]string{token, "SLIPWAY_CATALOG=https://example.com/c"}, state.Settings{Token: "own", Catalog: "https://example.com/c"}},
		{[]string{token, "SLIPWAY_PROXY=socks5://a:b@proxy:1080"}, state.Settings{Token: "own", Proxy: "socks5://a:b@proxy:1080"}},
		{[]string{token, "SLIPWAY_TIME_SCALE=0.05"}, state.Settings{Token: "own", TimeScale: 0.05}},
	} {
		got, err := settings(t, hcloudConfig, c.variables...)
		require.NoError(t, err)
		require.Equal(t, c.want, got)
	}
}

func TestBadSettingsNameTheCauseAndNoSecret(t *testing.T) {
	for _, c := range []struct{ config, variable, want string }{
		{"", "HCLOUD_TOKEN=", "no Hetzner token"},
		{"token = hunter2", "HCLOUD_TOKEN=", "cannot read"},
		{hcloudConfig, "HCLOUD_CONTEXT=third", `no context "third"`},
		{hcloudConfig, `HCLOUD_TOKEN="hunter2"`, "a quote"},
		{hcloudConfig, "HCLOUD_TOKEN=Bearer hunter2", "a space"},
		{hcloudConfig, "HCLOUD_ENDPOINT=api.example.com", "HCLOUD_ENDPOINT is not an http"},
		{hcloudConfig, "HCLOUD_ENDPOINT=https://me:hunter2@example.com", "HCLOUD_ENDPOINT must not hold"},
		{hcloudConfig, "SLIPWAY_CATALOG=https://me:hunter2@example.com/c", "SLIPWAY_CATALOG must not hold"},
		{hcloudConfig, "SLIPWAY_CATALOG=s3://bucket/c", "SLIPWAY_CATALOG is not an http"},
		{hcloudConfig, "SLIPWAY_PROXY=http://me:hunter2@proxy", "SLIPWAY_PROXY"},
		{hcloudConfig, "SLIPWAY_TIME_SCALE=0", "above 0"},
		{hcloudConfig, "SLIPWAY_TIME_SCALE=NaN", "above 0"},
		{hcloudConfig, "SLIPWAY_TIME_SCALE=0,5", "above 0"},
	} {
		_, err := settings(t, c.config, c.variable)
		require.ErrorContains(t, err, c.want, c.variable)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestHomeIsAbsolute(t *testing.T) {
	for _, value := range []string{"", "here"} {
		t.Setenv("SLIPWAY_HOME", value)
		home, err := environment.Home()
		require.NoError(t, err)
		require.True(t, filepath.IsAbs(home), home)
	}
	t.Setenv("SLIPWAY_HOME", "~/slipway")
	_, err := environment.Home()
	require.ErrorContains(t, err, "write the whole path")
}

func TestASharedKeyReplacesTheHomes(t *testing.T) {
	t.Setenv("SLIPWAY_KEY", "")
	home, otherHome := t.TempDir(), t.TempDir()
	own, err := environment.Key(home)
	require.NoError(t, err)
	text, err := os.ReadFile(filepath.Join(home, "key"))
	require.NoError(t, err)

	t.Setenv("SLIPWAY_KEY", string(text))
	shared, err := environment.Key(otherHome)
	require.NoError(t, err)
	require.Equal(t, own.Fingerprint(), shared.Fingerprint())
	require.NoFileExists(t, filepath.Join(otherHome, "key"))

	t.Setenv("SLIPWAY_KEY", "junk")
	_, err = environment.Key(home)
	require.ErrorContains(t, err, "SLIPWAY_KEY: not one age identity")
}
