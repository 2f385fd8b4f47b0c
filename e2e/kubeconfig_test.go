package e2e_test

import (
	"crypto/tls"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/e2e/harness"
)

const othersKubeconfig = `
apiVersion: v1
kind: Config
current-context: work
clusters:
  - {name: work, cluster: {server: "https://work.invalid"}}
  - {name: slipway-NAME, cluster: {server: "https://namesake.invalid"}}
users:
  - {name: work, user: {token: mine}}
contexts:
  - {name: work, context: {cluster: work, user: work, namespace: team}}
  - {name: slipway-NAME, context: {cluster: slipway-NAME, user: work}}
`

func loadKubeconfig(t *testing.T, text string) *api.Config {
	t.Helper()
	config, err := clientcmd.Load([]byte(text))
	require.NoError(t, err)
	return config
}

// requireAccess lists the nodes as kubectl would.
func requireAccess(t *testing.T, config *api.Config, context string) {
	t.Helper()
	access, err := clientcmd.NewNonInteractiveClientConfig(*config, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	require.NoError(t, err)
	client, err := rest.HTTPClientFor(access)
	require.NoError(t, err)
	response, err := client.Get(access.Host + "/api/v1/nodes")
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
}

func TestOtherKubeconfigEntriesSurviveCreateAndDelete(t *testing.T) {
	w := harness.Start(t)
	others := strings.ReplaceAll(othersKubeconfig, "NAME", w.Name)
	require.NoError(t, os.WriteFile(w.Kubeconfig, []byte(others), 0o600))
	before := loadKubeconfig(t, others)

	w.Create(single)

	merged := loadKubeconfig(t, readFile(t, w.Kubeconfig))
	require.Subset(t, merged.Clusters, before.Clusters)
	require.Subset(t, merged.AuthInfos, before.AuthInfos)
	require.Subset(t, merged.Contexts, before.Contexts)
	require.Equal(t, "work", merged.CurrentContext)
	require.Len(t, merged.Contexts, len(before.Contexts)+1)
	for name := range merged.Contexts {
		if before.Contexts[name] == nil {
			requireAccess(t, merged, name)
		}
	}

	w.Delete()
	require.Equal(t, before, loadKubeconfig(t, readFile(t, w.Kubeconfig)))
}

func TestFreshKubeconfigCanBeHadAtAnyTime(t *testing.T) {
	w := harness.Start(t)
	w.Create(single)

	standalone := loadKubeconfig(t, w.Must("kubeconfig", w.Name, "--expires", "1h").Stdout)

	require.Nil(t, standalone.AuthInfos[standalone.CurrentContext].Exec)
	requireAccess(t, standalone, standalone.CurrentContext)
}

func TestKubectlSeesTheNodesWithNoEngine(t *testing.T) {
	harness.Needs(t, "kubectl")
	w := harness.Start(t, harness.OwnEngine)
	w.Create(balanced)
	w.Must("engine", "stop")

	require.FileExists(t, w.Kubeconfig)
	nodes := w.Script("kubectl get nodes --no-headers").Exits(harness.Done)

	require.Equal(t, 3, strings.Count(nodes.Stdout, " Ready "))
	w.Fails("engine", "status")
}

const podsPath = "/api/v1/namespaces/default/pods"

// callAPI returns the status of one request, made with a kubeconfig. A body is a merge patch.
func callAPI(t *testing.T, kubeconfig, method, path, body string) int {
	t.Helper()
	access, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	require.NoError(t, err)
	client, err := rest.HTTPClientFor(access)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, access.Host+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/merge-patch+json")
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestAColleaguesAccessCanBeTakenAway(t *testing.T) {
	w := harness.Start(t)
	w.Create(single)
	grant := []string{"kubeconfig", w.Name, "--user", "alice@example.com", "--role", "view"}

	first := w.Must(grant...).Stdout
	require.Equal(t, http.StatusOK, callAPI(t, first, http.MethodGet, podsPath, ""))
	require.Equal(t, http.StatusForbidden, callAPI(t, first, http.MethodDelete, podsPath+"/shop", ""))

	w.Must("kubeconfig", w.Name, "--user", "alice@example.com", "--revoke")
	require.Equal(t, http.StatusForbidden, callAPI(t, first, http.MethodGet, podsPath, ""))

	second := harness.JSON[struct {
		Host, CA, Certificate, Key string
		ExpiresAt                  time.Time
	}](w.Must(append(grant, "--expires", "2d", "-o", "json")...))
	require.Equal(t, http.StatusForbidden, callAPI(t, first, http.MethodGet, podsPath, ""), "a new grant revives no old file")
	pair, err := tls.X509KeyPair([]byte(second.Certificate), []byte(second.Key))
	require.NoError(t, err)
	require.WithinDuration(t, pair.Leaf.NotAfter, second.ExpiresAt, 0)
	require.WithinDuration(t, time.Now().Add(48*time.Hour), second.ExpiresAt, time.Hour)
	require.Equal(t, w.Status().Endpoint, second.Host)
	require.Contains(t, second.CA, "BEGIN CERTIFICATE")

	require.Empty(t, w.Fails("kubeconfig", w.Name, "--user", "bob", "--role", "veiw").Says("no ClusterRole").Stdout)
	require.Empty(t, w.Run("kubeconfig", w.Name, "--user", "", "--role", "view").Exits(harness.BadInput).Stdout)
}
