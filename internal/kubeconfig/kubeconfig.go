// Package kubeconfig writes a cluster's entry, and adds it to or removes it from the user's kubeconfig.
package kubeconfig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

// Entry is the cluster, user and context for one cluster. All three have one name.
type Entry struct {
	Name, ID string
	Server   string
	ServerCA string
	Proxy    string
	User     *api.AuthInfo
}

// Plugin is a user whose short-lived certificate kubectl gets by running slipway.
// The ID among its arguments is also what marks an entry as that cluster's.
func Plugin(executable, home, id string) *api.AuthInfo {
	return &api.AuthInfo{Exec: &api.ExecConfig{
		APIVersion:      "client.authentication.k8s.io/v1",
		Command:         executable,
		Args:            []string{"credential", id},
		Env:             []api.ExecEnvVar{{Name: "SLIPWAY_HOME", Value: home}},
		InteractiveMode: api.NeverExecInteractiveMode,
		InstallHint:     "slipway has moved. Run `slipway kubeconfig NAME --merge` to point this entry at it.",
	}}
}

func belongsTo(user *api.AuthInfo, id string) bool {
	return user != nil && user.Exec != nil && slices.Equal(user.Exec.Args, []string{"credential", id})
}

// addTo returns the name of the entry's context.
func (e Entry) addTo(config *api.Config, name string) string {
	config.Clusters[name] = &api.Cluster{
		Server: e.Server, TLSServerName: state.APIName, CertificateAuthorityData: []byte(e.ServerCA), ProxyURL: e.Proxy,
	}
	config.AuthInfos[name] = e.User
	if config.Contexts[name] != nil {
		return name
	}
	if renamed := contextsOf(config, name); len(renamed) > 0 {
		return renamed[0]
	}
	config.Contexts[name] = &api.Context{Cluster: name, AuthInfo: name}
	return name
}

// contextsOf names the contexts that use an entry. Its own may have been renamed or copied.
func contextsOf(config *api.Config, name string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(config.Contexts)), func(contextName string) bool {
		c := config.Contexts[contextName]
		return c.Cluster != name || c.AuthInfo != name
	})
}

// nameIn is the name that the entry already has, or else one that nothing else has.
func (e Entry) nameIn(config *api.Config) string {
	for _, name := range slices.Sorted(maps.Keys(config.AuthInfos)) {
		if belongsTo(config.AuthInfos[name], e.ID) && config.Clusters[name] != nil {
			return name
		}
	}
	name := e.contextName()
	taken := config.Clusters[name] != nil || config.AuthInfos[name] != nil || config.Contexts[name] != nil
	if taken && !belongsTo(config.AuthInfos[name], e.ID) {
		name += "-" + e.ID
	}
	return name
}

func (e Entry) contextName() string { return "slipway-" + e.Name }

// File is a kubeconfig that holds only this entry.
func (e Entry) File() ([]byte, error) {
	config := api.NewConfig()
	config.CurrentContext = e.addTo(config, e.contextName())
	return clientcmd.Write(*config)
}

// Merged says where an entry went.
type Merged struct {
	Path    string `json:"path"`
	Context string `json:"context"`
}

// Merge updates the entry where it is, or adds it to the file that kubectl writes to.
// It becomes the current context only if there is none: a create may end while its user works in another cluster.
func Merge(ctx context.Context, e Entry) (Merged, error) {
	paths := clientcmd.NewDefaultPathOptions()
	all, err := paths.GetStartingConfig()
	if err != nil {
		return Merged{}, err
	}
	name, merged := e.nameIn(all), Merged{Path: paths.GetDefaultFilename()}
	if existing := all.Clusters[name]; existing != nil {
		merged.Path = existing.LocationOfOrigin
	}
	err = edit(ctx, merged.Path, func(config *api.Config) bool {
		merged.Context = e.addTo(config, name)
		if all.CurrentContext == "" && config.CurrentContext == "" {
			config.CurrentContext = merged.Context
		}
		return true
	})
	return merged, err
}

// Remove takes a cluster's entry out of every file that kubectl reads.
func Remove(ctx context.Context, id string) error {
	var errs []error
	for _, path := range clientcmd.NewDefaultPathOptions().GetLoadingPrecedence() {
		if config, err := clientcmd.LoadFromFile(path); err == nil && removeFrom(config, id) {
			errs = append(errs, edit(ctx, path, func(config *api.Config) bool { return removeFrom(config, id) }))
		}
	}
	return errors.Join(errs...)
}

func removeFrom(config *api.Config, id string) (changed bool) {
	for name, user := range config.AuthInfos {
		if !belongsTo(user, id) {
			continue
		}
		delete(config.AuthInfos, name)
		delete(config.Clusters, name)
		for _, contextName := range contextsOf(config, name) {
			delete(config.Contexts, contextName)
			if config.CurrentContext == contextName {
				config.CurrentContext = ""
			}
		}
		changed = true
	}
	return changed
}

// edit rewrites a file whole or not at all, holding the lock that kubectl takes too.
func edit(ctx context.Context, path string, change func(*api.Config) bool) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := path + ".lock"
	if err := timing.Poll(ctx, 20*time.Millisecond, 3*time.Second, func() error {
		file, err := os.OpenFile(lock, os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		return file.Close()
	}); err != nil {
		return fmt.Errorf("lock the kubeconfig (remove the lock file if nothing is using it): %w", err)
	}
	defer os.Remove(lock)

	config, err := clientcmd.LoadFromFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		config = api.NewConfig()
	} else if err != nil {
		return err
	}
	if !change(config) {
		return nil
	}
	text, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return renameio.WriteFile(path, text, 0o600)
}
