// Package environment reads slipway's variables.
package environment

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/adrg/xdg"

	"github.com/slipway/slipway/internal/catalog"
	"github.com/slipway/slipway/internal/remote"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
)

func get(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// Home is the folder for the database, keys, cache and logs.
func Home() (string, error) {
	if home := get("SLIPWAY_HOME"); strings.HasPrefix(home, "~") {
		return "", fmt.Errorf("SLIPWAY_HOME is %q, and only a shell knows ~: write the whole path", home)
	}
	return filepath.Abs(cmp.Or(get("SLIPWAY_HOME"), filepath.Join(xdg.StateHome, "slipway")))
}

// HasSharedKey reports whether the sealing key is given, as it must be for an external Temporal.
func HasSharedKey() bool { return get("SLIPWAY_KEY") != "" }

// Key is the sealing key: the shared one, or else the home's own.
func Key(home string) (*secret.Key, error) {
	if !HasSharedKey() {
		return secret.KeyFile(filepath.Join(home, "key"))
	}
	key, err := secret.ParseKey(get("SLIPWAY_KEY"))
	if err != nil {
		return nil, fmt.Errorf("SLIPWAY_KEY: %w", err)
	}
	return key, nil
}

// Settings are those that a new cluster keeps for life.
func Settings(key *secret.Key) (state.Settings, error) {
	token, endpoint, err := hetzner()
	if err != nil {
		return state.Settings{}, err
	}
	settings := state.Settings{Token: key.Seal(token), Endpoint: endpoint, Catalog: get("SLIPWAY_CATALOG")}
	if strings.Contains(settings.Catalog, "://") {
		err = checkURL("SLIPWAY_CATALOG", settings.Catalog)
	} else if settings.Catalog != "" {
		settings.Catalog, err = filepath.Abs(settings.Catalog)
	}
	if err != nil {
		return state.Settings{}, err
	}
	if proxy := get("SLIPWAY_PROXY"); proxy != "" {
		if _, err := remote.ParseProxy(proxy); err != nil {
			return state.Settings{}, fmt.Errorf("SLIPWAY_PROXY: %w", err)
		}
		settings.Proxy = key.Seal(proxy)
	}
	settings.TimeScale, err = TimeScale()
	return settings, err
}

// Token is this shell's Hetzner token.
func Token() (string, error) {
	token, _, err := hetzner()
	return token, err
}

// TimeScale is the factor on every deadline and interval, or zero if none is set.
func TimeScale() (float64, error) {
	text := get("SLIPWAY_TIME_SCALE")
	if text == "" {
		return 0, nil
	}
	scale, err := strconv.ParseFloat(text, 64)
	if inRange := scale > 0 && scale <= 100; err != nil || !inRange {
		return 0, fmt.Errorf("SLIPWAY_TIME_SCALE is %q: set it to a number above 0 and up to 100", text)
	}
	return scale, nil
}

func hetzner() (token, endpoint string, err error) {
	token, endpoint = get("HCLOUD_TOKEN"), get("HCLOUD_ENDPOINT")
	if token == "" {
		active, err := activeContext()
		if err != nil {
			return "", "", err
		}
		token, endpoint = active.Token, cmp.Or(endpoint, active.Preferences.Endpoint)
	}
	switch {
	case token == "":
		return "", "", errors.New("no Hetzner token: set HCLOUD_TOKEN to a Read & Write API token, or choose a context with `hcloud context use`")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }):
		return "", "", errors.New("the Hetzner token has a space, a quote or an odd character in it: copy it again")
	case endpoint != "":
		err = checkURL("HCLOUD_ENDPOINT", endpoint)
	}
	return token, endpoint, err
}

// checkURL never repeats the URL, which may hold a password.
func checkURL(variable, address string) error {
	switch parsed, err := url.Parse(address); {
	case err != nil || !catalog.IsURL(address) || parsed.Hostname() == "":
		return fmt.Errorf("%s is not an http or https URL: correct it, or unset it", variable)
	case parsed.User != nil:
		return fmt.Errorf("%s must not hold a user name or password, since it is stored and shown in clear", variable)
	}
	return nil
}

// hcloudContext is a project in the hcloud CLI's configuration.
type hcloudContext struct {
	Name, Token string
	Preferences hcloudPreferences
}

type hcloudPreferences struct{ Endpoint string }

func activeContext() (hcloudContext, error) {
	var config struct {
		Active      string `toml:"active_context"`
		Contexts    []hcloudContext
		Preferences hcloudPreferences
	}
	path := cmp.Or(get("HCLOUD_CONFIG"), filepath.Join(xdg.Home, ".config", "hcloud", "cli.toml"))
	if _, err := toml.DecodeFile(path, &config); err != nil && !errors.Is(err, fs.ErrNotExist) {
		// The parser's own message can quote a token.
		return hcloudContext{}, fmt.Errorf("cannot read %s: check it with `hcloud context list`, or set HCLOUD_TOKEN", path)
	}
	name := cmp.Or(get("HCLOUD_CONTEXT"), config.Active)
	if name == "" {
		return hcloudContext{}, nil
	}
	for _, context := range config.Contexts {
		if context.Name == name {
			context.Preferences.Endpoint = cmp.Or(context.Preferences.Endpoint, config.Preferences.Endpoint)
			return context, nil
		}
	}
	return hcloudContext{}, fmt.Errorf("%s has no context %q: choose one of `hcloud context list`, or set HCLOUD_TOKEN", path, name)
}
