package catalog

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway/slipway/internal/fault"
)

const minorChannel = "minor"

// Release turns a cluster file's version into the distribution's release name. A minor that is listed needs no channel.
func (d Distribution) Release(ctx context.Context, version string) (string, error) {
	for _, release := range d.Releases {
		if IsOfVersion(release, version) {
			return release, nil
		}
	}
	switch {
	case strings.Contains(version, "+"):
		return "v" + version, nil
	case strings.Count(version, ".") == 2:
		return "v" + version + d.ReleaseSuffix, nil
	}
	return d.Newest(ctx, version)
}

// Newest returns the newest release of a channel, or of a minor such as 1.36.
func (d Distribution) Newest(ctx context.Context, of string) (string, error) {
	channel, minor := of, ""
	if strings.Contains(of, ".") {
		channel, minor = minorChannel, of
	}
	if url, published := d.Channels[channel]; published {
		return follow(ctx, strings.ReplaceAll(url, "{minor}", minor), minor)
	}
	for _, release := range d.Releases {
		if IsOfVersion(release, minor) {
			return release, nil
		}
	}
	return "", fault.Permanentf("Choose one of those, or an exact version such as "+minor+".0.",
		"the catalog has no release of Kubernetes %s, only %s", minor, strings.Join(d.Releases, ", "))
}

// channels stops at a redirect to a release's own page, which is how k3s answers.
var channels = &http.Client{Timeout: web.Timeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
	if releaseName.MatchString(path.Base(next.URL.Path)) || len(via) >= 10 {
		return http.ErrUseLastResponse
	}
	return nil
}}

func follow(ctx context.Context, url, minor string) (string, error) {
	resp, err := send(ctx, channels, url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, 100))
	if err != nil {
		return "", err
	}
	release := strings.TrimSpace(string(answer))
	if page, err := resp.Location(); err == nil {
		release = path.Base(page.Path)
	}
	if !releaseName.MatchString(release) || !IsOfVersion(release, minor) {
		return "", fault.Permanentf(downloadAdvice, "%s names no release %s", url, minor)
	}
	return release, nil
}

// IsOfVersion reports whether a release is one that a cluster file's version allows.
func IsOfVersion(release, version string) bool {
	rest, ok := strings.CutPrefix(release, "v"+version)
	return version == "" || ok && (rest == "" || rest[0] == '.' || rest[0] == '+')
}

// Compare orders releases, or versions, oldest first. Of one patch, +k3s2 is newer than +k3s1.
func Compare(a, b string) int {
	order, _ := version.MustParseGeneric(a).Compare(b)
	return cmp.Or(order, cmp.Compare(build(a), build(b)))
}

func build(release string) int {
	_, suffix, _ := strings.Cut(release, "+")
	number, _ := strconv.Atoi(suffix[len(strings.TrimRight(suffix, "0123456789")):])
	return number
}

// Minor returns a release's minor, as in 1.36, or one that is ahead of it by so many.
func Minor(release string, ahead int) string {
	v := version.MustParseGeneric(release)
	return fmt.Sprintf("%d.%d", v.Major(), int(v.Minor())+ahead)
}
