package e2e_test

import (
	"encoding/base64"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/slipway/slipway/e2e/harness"
	"github.com/slipway/slipway/internal/sim"
)

const hostKeyFile = "/etc/ssh/ssh_host_ed25519_key"

var (
	// keyLine is a whole line of a PEM file's body.
	keyLine = regexp.MustCompile(`(?m)^([A-Za-z0-9+/]{64,})$`)
	// joinSecret is the part of a token or key, in a YAML or JSON file, that is not public.
	joinSecret = regexp.MustCompile(`(?m)(?:[tT]oken|secret)"?: *"?(?:\S*[:.])?([A-Za-z0-9+/]{16,})`)
)

func TestNoSecretStandsInClear(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, keys string
		// files are the control plane's that hold secrets.
		files []string
	}{
		{"k3s on CoreOS", coreOS, []string{
			"/etc/rancher/k3s/config.yaml", "/var/lib/rancher/k3s/server/tls/service.key",
			"/var/lib/rancher/k3s/server/tls/server-ca.key", "/var/lib/rancher/k3s/server/tls/client-ca.key",
		}},
		{"kubeadm", kubeadm, []string{
			"/etc/slipway/kubeadm.yaml", "/etc/kubernetes/pki/ca.key", "/etc/kubernetes/pki/sa.key", "/etc/kubernetes/pki/etcd/ca.key",
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := harness.Start(t, harness.OwnEngine)
			// A failed attempt sends a script's output back as an error.
			w.Inject("program-fails:program=systemctl start,times=1", "program-fails:program=kubeadm join,times=1")
			created := w.Create(c.keys + pair)
			secrets := secretsOn(t, w, append(c.files, hostKeyFile))
			secrets[w.Settings.Token] = "the Hetzner token"
			secrets[strings.TrimSpace(readFile(t, filepath.Join(w.Home, "key")))] = "the sealing key"

			places := homeFiles(t, w)
			places["the histories"] = histories(t, w)
			places["the output"] = created.String() + w.Must("status", w.Name, "-o", "json").String()
			places["the kubeconfig"] = readFile(t, w.Kubeconfig)
			for _, server := range w.API.Machines(sim.DefaultProject) {
				places["user_data"] += server.UserData
			}
			for _, command := range w.Machines.Commands() {
				places["the command lines"] += command.String() + "\n"
			}

			// What is not secret can be found, so the search is not blind.
			id := w.Status().ID
			require.True(t, mentions(places["the histories"], id))
			require.True(t, mentions(places["engine.db"]+places["engine.db-wal"], id))
			require.Contains(t, places, "engine.log")
			for place, text := range places {
				for secret, name := range secrets {
					require.False(t, mentions(text, secret), "%s stands in %s", name, place)
				}
				// user_data has the host key for the first login, and the engine has a key for its TLS.
				if place != "user_data" && place != "engine-key.pem" {
					require.False(t, mentions(text, "PRIVATE KEY-----"), "a private key stands in %s", place)
				}
			}
		})
	}
}

// secretsOn reads secrets from the control plane, and names each by its file.
func secretsOn(t *testing.T, w *harness.World, files []string) map[string]string {
	secrets := map[string]string{}
	for _, file := range files {
		content, err := w.Machines.Machine(w.Name + "-control-1").ReadFile(file)
		require.NoError(t, err)
		found := joinSecret.FindAllStringSubmatch(string(content), -1)
		if lines := keyLine.FindAllStringSubmatch(string(content), -1); len(lines) > 0 {
			// All OpenSSH keys begin alike.
			found = lines[len(lines)/2:]
		}
		require.NotEmpty(t, found, "a secret in %s", file)
		for _, match := range found {
			secrets[match[1]] = "a secret from " + file
		}
	}
	return secrets
}

// homeFiles reads the database, the log and all else in slipway's home but the sealing key.
func homeFiles(t *testing.T, w *harness.World) map[string]string {
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(w.Home, func(path string, entry fs.DirEntry, err error) error {
		if name := strings.TrimPrefix(path, w.Home+"/"); err == nil && entry.Type().IsRegular() && name != "key" {
			files[name] = readFile(t, path)
		}
		return err
	}))
	return files
}

// histories is every event of every workflow in its wire form, in which payloads stand as they are.
func histories(t *testing.T, w *harness.World) string {
	temporal := w.Temporal()
	runs, err := temporal.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1000})
	require.NoError(t, err)
	require.Greater(t, len(runs.GetExecutions()), 2, "the cluster, its operation and its nodes")
	var all strings.Builder
	for _, run := range runs.GetExecutions() {
		id := run.GetExecution()
		for events := temporal.GetWorkflowHistory(t.Context(), id.GetWorkflowId(), id.GetRunId(), false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event, err := events.Next()
			require.NoError(t, err)
			wire, err := event.Marshal()
			require.NoError(t, err)
			all.Write(wire)
		}
	}
	return all.String()
}

// mentions also sees through a URL's escapes, and through base64 at any offset.
func mentions(text, secret string) bool {
	forms := []string{secret, url.PathEscape(secret), url.QueryEscape(secret)}
	for skip := range 3 {
		rest := secret[skip:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	for _, form := range forms {
		if strings.Contains(text, form) {
			return true
		}
	}
	return false
}
