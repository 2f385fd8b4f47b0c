package mirror

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
)

// publishK3sChannels answers with a redirect to the release's page, which itself does not name the release.
func (m *Mirror) publishK3sChannels() map[string]string {
	const channels, pages = "/k3s/channels/", "/k3s/releases/tag/"
	for channel, release := range newestByChannel(k3sReleases, "v") {
		m.files[channels+channel] = File{Location: m.url(pages + release)}
		m.files[pages+release] = File{Body: []byte("<!DOCTYPE html>\n<title>A release</title>\n")}
	}
	return map[string]string{"stable": m.url(channels + "stable"), "latest": m.url(channels + "latest"), "minor": m.url(channels + "v{minor}")}
}

func (m *Mirror) publishKubeadmChannels() map[string]string {
	file := func(channel string) string { return "/kubernetes/" + channel + ".txt" }
	for channel, release := range newestByChannel(kubeadmReleases, "stable-") {
		m.files[file(channel)] = File{Body: []byte(release)}
	}
	return map[string]string{"stable": m.url(file("stable")), "latest": m.url(file("latest")), "minor": m.url(file("stable-{minor}"))}
}

func newestByChannel(newestFirst []string, minorPrefix string) map[string]string {
	newest := map[string]string{"stable": newestFirst[0], "latest": newestFirst[0]}
	for _, release := range slices.Backward(newestFirst) {
		v := version.MustParseGeneric(release)
		newest[fmt.Sprintf("%s%d.%d", minorPrefix, v.Major(), v.Minor())] = release
	}
	return newest
}
