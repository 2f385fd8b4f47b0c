package kubeconfig_test

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/internal/kubeconfig"
)

const usersOwn = `{"apiVersion": "v1", "kind": "Config", "current-context": "work",
"clusters": [{"name": "work", "cluster": {"server": "https://work.example.com", "certificate-authority": "ca.pem"}}],
"users": [{"name": "work", "user": {"token": "abc"}}],
"contexts": [{"name": "work", "context": {"cluster": "work", "user": "work"}}]}`

// files points KUBECONFIG at new files with these contents. An empty one is not made.
func files(t *testing.T, contents ...string) (paths []string) {
	for _, content := range contents {
		paths = append(paths, filepath.Join(t.TempDir(), "config"))
		if content != "" {
			require.NoError(t, os.WriteFile(paths[len(paths)-1], []byte(content), 0o600))
		}
	}
	t.Setenv("KUBECONFIG", strings.Join(paths, string(os.PathListSeparator)))
	return paths
}

func entry(id, server string) kubeconfig.Entry {
	return kubeconfig.Entry{Name: "shop", ID: id, Server: server, ServerCA: "CA", User: kubeconfig.Plugin("/bin/slipway", "/home", id)}
}

func merge(t *testing.T, e kubeconfig.Entry) kubeconfig.Merged {
	merged, err := kubeconfig.Merge(t.Context(), e)
	require.NoError(t, err)
	return merged
}

func read(t *testing.T, path string) *api.Config {
	config, err := clientcmd.LoadFromFile(path)
	require.NoError(t, err)
	return config
}

func TestFileIsAWholeKubeconfig(t *testing.T) {
	text, err := entry("a", "https://192.0.2.1").File()
	require.NoError(t, err)
	config, err := clientcmd.RESTConfigFromKubeConfig(text)
	require.NoError(t, err)
	require.Equal(t, "https://192.0.2.1", config.Host)
	require.Equal(t, []string{"credential", "a"}, config.ExecProvider.Args)
}

func TestRemoveUndoesMerge(t *testing.T) {
	path := files(t, usersOwn)[0]
	before := read(t, path)
	require.Equal(t, kubeconfig.Merged{Path: path, Context: "slipway-shop"}, merge(t, entry("a", "https://192.0.2.1")))
	require.Equal(t, "work", read(t, path).CurrentContext)
	require.NoError(t, kubeconfig.Remove(t.Context(), "another"))
	require.Len(t, read(t, path).Contexts, 2)
	require.NoError(t, kubeconfig.Remove(t.Context(), "a"))
	require.Equal(t, before, read(t, path))
}

func TestTheFirstEntryBecomesCurrent(t *testing.T) {
	path := files(t, "")[0]
	merge(t, entry("a", "https://192.0.2.1"))
	require.Equal(t, "slipway-shop", read(t, path).CurrentContext)
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode())
	require.NoError(t, kubeconfig.Remove(t.Context(), "a"))
	require.Empty(t, read(t, path).CurrentContext)
}

func TestAnEntryIsUpdatedWhereItIs(t *testing.T) {
	path := files(t, "")[0]
	merge(t, entry("a", "https://192.0.2.1"))
	require.Equal(t, "slipway-shop-b", merge(t, entry("b", "https://192.0.2.2")).Context)
	require.NoError(t, kubeconfig.Remove(t.Context(), "a"))

	config := read(t, path)
	config.Contexts = map[string]*api.Context{"prod": {Cluster: "slipway-shop-b", AuthInfo: "slipway-shop-b", Namespace: "web"}}
	require.NoError(t, clientcmd.WriteToFile(*config, path))
	first := files(t, usersOwn)[0]
	t.Setenv("KUBECONFIG", first+string(os.PathListSeparator)+path)

	require.Equal(t, kubeconfig.Merged{Path: path, Context: "prod"}, merge(t, entry("b", "https://192.0.2.3")))
	config = read(t, path)
	require.Equal(t, []string{"prod"}, slices.Collect(maps.Keys(config.Contexts)))
	require.Equal(t, "web", config.Contexts["prod"].Namespace)
	require.Equal(t, "https://192.0.2.3", config.Clusters["slipway-shop-b"].Server)
	require.Len(t, read(t, first).Contexts, 1)

	require.NoError(t, kubeconfig.Remove(t.Context(), "b"))
	require.Empty(t, read(t, path).Contexts)
}

func TestALinkedFileStaysLinked(t *testing.T) {
	target, link := files(t, usersOwn)[0], files(t, "")[0]
	require.NoError(t, os.Symlink(target, link))
	merge(t, entry("a", "https://192.0.2.1"))
	require.Len(t, read(t, target).Contexts, 2)
}

func TestABrokenOrLockedFileIsLeftAlone(t *testing.T) {
	for content, locked := range map[string]bool{"clusters: [": false, usersOwn: true} {
		path := files(t, content)[0]
		ctx, cancel := context.WithCancel(t.Context())
		if locked {
			require.NoError(t, os.WriteFile(path+".lock", nil, 0o600))
			cancel()
		}
		_, err := kubeconfig.Merge(ctx, entry("a", "https://192.0.2.1"))
		cancel()
		require.Error(t, err)
		after, _ := os.ReadFile(path)
		require.Equal(t, content, string(after))
		_, err = os.Stat(path + ".lock")
		require.Equal(t, locked, err == nil)
	}
}
