package parts

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// The types below are the parts of the OCI image format that containerd needs.

const manifestType = "application/vnd.oci.image.manifest.v1+json"

type descriptor struct {
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
	Size      int    `json:"size"`
}

type manifest struct {
	SchemaVersion int          `json:"schemaVersion"`
	MediaType     string       `json:"mediaType"`
	Config        descriptor   `json:"config"`
	Layers        []descriptor `json:"layers"`
}

type imageConfig struct {
	Architecture string `json:"architecture"`
	OS           string `json:"os"`
	Config       struct {
		Env, Entrypoint []string
	} `json:"config"`
	RootFS struct {
		Type    string   `json:"type"`
		DiffIDs []string `json:"diff_ids"`
	} `json:"rootfs"`
}

// publish stores an image's content under blobs/, and its manifest under v2/ at the paths that a pull asks for.
func publish(w workshop, base layer, i image) error {
	m := manifest{SchemaVersion: 2, MediaType: manifestType}
	config := imageConfig{Architecture: "amd64", OS: "linux"}
	config.Config.Env, config.Config.Entrypoint = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin"}, i.entrypoint
	config.RootFS.Type = "layers"
	for _, l := range []layer{base, i.files} {
		archive, err := l.archive()
		if err != nil {
			return err
		}
		stored, err := storeBlob(w, "application/vnd.oci.image.layer.v1.tar", archive)
		if err != nil {
			return err
		}
		m.Layers, config.RootFS.DiffIDs = append(m.Layers, stored), append(config.RootFS.DiffIDs, stored.Digest)
	}
	text, err := json.Marshal(config)
	if err != nil {
		return err
	}
	if m.Config, err = storeBlob(w, "application/vnd.oci.image.config.v1+json", text); err != nil {
		return err
	}
	return storeManifest(w, m, i.names)
}

func storeManifest(w workshop, m manifest, names []string) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	for _, name := range names {
		repository, tag, _ := strings.Cut(name, ":")
		for _, reference := range []string{tag, digest(text)} {
			if err := w.write(path.Join("v2", repository, "manifests", reference), text); err != nil {
				return err
			}
		}
	}
	return nil
}

func storeBlob(w workshop, mediaType string, content []byte) (descriptor, error) {
	d := descriptor{MediaType: mediaType, Digest: digest(content), Size: len(content)}
	return d, w.write("blobs/"+d.Digest, content)
}

func digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// archive is not compressed, as hosts have more bandwidth than processor time.
func (l layer) archive() ([]byte, error) {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(l)) {
		content, err := os.ReadFile(l[name])
		if err != nil {
			return nil, err
		}
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return buffer.Bytes(), err
}
