package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/fault"
)

// maxDocument bounds what the worker itself reads: catalogs, checksums and manifests.
const maxDocument = 16 << 20

const downloadAdvice = "Check the version or URL in the cluster file, or point SLIPWAY_CATALOG at a mirror."

var web = &http.Client{Timeout: time.Minute}

// IsURL reports whether a catalog location is a URL rather than a path.
func IsURL(location string) bool {
	return strings.HasPrefix(location, "https://") || strings.HasPrefix(location, "http://")
}

func read(ctx context.Context, location string) ([]byte, error) {
	if IsURL(location) {
		return get(ctx, location)
	}
	text, err := os.ReadFile(location)
	if err != nil {
		return nil, fault.Permanentf("The worker must be able to read the file that SLIPWAY_CATALOG names.", "%w", err)
	}
	return text, nil
}

// send returns a redirect only if the client has chosen not to follow it.
func send(ctx context.Context, client *http.Client, url string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, fault.Permanentf(downloadAdvice, "%w", err)
	}
	resp, err := client.Do(req)
	if err != nil || resp.StatusCode == http.StatusOK || resp.Header.Get("Location") != "" {
		return resp, err
	}
	_ = resp.Body.Close()
	if resp.StatusCode >= 500 || resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusRequestTimeout {
		return nil, fmt.Errorf("%s answers %s", url, resp.Status)
	}
	return nil, fault.Permanentf(downloadAdvice, "%s answers %s", url, resp.Status)
}

func get(ctx context.Context, url string) ([]byte, error) {
	resp, err := send(ctx, web, url)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxDocument+1))
	if len(body) > maxDocument {
		return nil, fault.Permanentf(downloadAdvice, "%s is larger than %d MiB", url, maxDocument>>20)
	}
	return body, err
}

// Probe checks that a download exists without fetching it. It asks with GET, as a signed URL refuses HEAD.
func Probe(ctx context.Context, url string) error {
	resp, err := send(ctx, web, url)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// Cache keeps manifests in a folder, named by their hash.
type Cache struct{ Dir string }

// Fetch returns a manifest and its hash. If the download has a hash, the manifest must match it.
func (c Cache) Fetch(ctx context.Context, d Download) ([]byte, string, error) {
	if body, err := os.ReadFile(filepath.Join(c.Dir, d.SHA256)); err == nil && hash(body) == d.SHA256 {
		return body, d.SHA256, nil
	}
	body, err := get(ctx, d.URL)
	if err != nil {
		return nil, "", err
	}
	sum := hash(body)
	if d.SHA256 != "" && sum != d.SHA256 {
		return nil, "", fault.Permanentf("The file has changed or the mirror is wrong. Find out which before you pin the new hash.",
			"%s has SHA-256 %s, not %s", d.URL, sum, d.SHA256)
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return nil, "", err
	}
	return body, sum, os.WriteFile(filepath.Join(c.Dir, sum), body, 0o600)
}

func hash(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}
