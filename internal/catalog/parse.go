package catalog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	releaseName = regexp.MustCompile(`^v\d+\.\d+\.\d+([+-][\w.+-]+)?$`)
	minorName   = regexp.MustCompile(`^v\d+\.\d+$`)
)

func parse(file []byte) (Catalog, error) {
	text := transform.NewReader(bytes.NewReader(file), unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	decoder := yaml.NewDecoder(text, yaml.Strict())
	var c Catalog
	switch err := decoder.Decode(&c); {
	case errors.Is(err, io.EOF):
		return c, errors.New("the file is empty")
	case err != nil && bytes.ContainsRune(file, '\u00a0'):
		return c, fmt.Errorf("%s; the file has a no-break space, as text copied from a web page may", yaml.FormatError(err, false, false))
	case err != nil:
		return c, fmt.Errorf("not a catalog in YAML or JSON: %s", yaml.FormatError(err, false, false))
	case !errors.Is(decoder.Decode(new(Catalog)), io.EOF):
		return c, errors.New("the file has a second document")
	case c.Version != FormatVersion:
		return c, fmt.Errorf("its format version is %d, not %d", c.Version, FormatVersion)
	}
	for name, image := range c.Images {
		image.Family = strings.ToLower(strings.TrimSpace(image.Family))
		c.Images[name] = image
	}
	var found problems
	checkEach(&found, "distributions", c.Distributions)
	checkEach(&found, "images", c.Images)
	checkEach(&found, "addons", c.Addons)
	return c, errors.Join(found...)
}

// UnmarshalYAML keeps a version as it is written, where the decoder would make 1.3 of 1.30.
func (a *Addon) UnmarshalYAML(decode func(any) error) error {
	var written struct {
		Version ast.Node `json:"version"`
		URL     string   `json:"url"`
		SHA256  string   `json:"sha256"`
		Newest  string   `json:"newestKubernetes"`
	}
	type plain Addon
	if err := cmp.Or(decode((*plain)(a)), decode(&written)); err != nil {
		return err
	}
	if v := written.Version; v != nil && (v.Type() == ast.FloatType || v.Type() == ast.IntegerType) {
		a.Version = v.GetToken().Value
	}
	a.SHA256 = strings.ToLower(a.SHA256)
	return nil
}

// problems are the entries that could only fail later, and less clearly.
type problems []error

func (p *problems) require(condition bool, key, format string, args ...any) {
	if !condition {
		*p = append(*p, fmt.Errorf("%s: %s", key, fmt.Sprintf(format, args...)))
	}
}

// requireURL takes a URL that has no placeholders but those named.
func (p *problems) requireURL(key, url string, placeholders ...string) {
	p.require(IsURL(url) && !strings.ContainsFunc(url, func(r rune) bool { return r <= ' ' }), key, "must be an http or https URL, without spaces")
	for _, placeholder := range placeholders {
		url = strings.ReplaceAll(url, placeholder, "")
	}
	p.require(!strings.ContainsAny(url, "{}"), key, "has a placeholder that is not one of %s", placeholders)
}

func checkEach[T interface{ check(*problems, string) }](p *problems, key string, table map[string]T) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		table[name].check(p, key+"."+name)
	}
}

func (d Distribution) check(p *problems, key string) {
	p.require(len(d.Releases) > 0, key+".releases", "needs at least one release")
	for _, release := range d.Releases {
		p.require(releaseName.MatchString(release), key+".releases", "%q is not a full release name such as v1.36.3", release)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Channels)) {
		p.require(name == "stable" || name == "latest" || name == minorChannel, key+".channels", "%q is not one of stable, latest, minor", name)
		p.requireURL(key+".channels."+name, d.Channels[name], "{minor}")
	}
	checkEach(p, key+".files", d.Files)
}

func (f File) check(p *problems, key string) {
	p.requireURL(key+".url", f.URL, "{version}", "{arch}")
	p.requireURL(key+".checksums", f.Checksums, "{version}", "{arch}")
	for _, arch := range slices.Sorted(maps.Keys(f.ArchURLs)) {
		p.require(arch == AMD64 || arch == ARM64, key+".archURLs", "%q is neither %s nor %s", arch, AMD64, ARM64)
		p.requireURL(key+".archURLs."+string(arch), f.ArchURLs[arch], "{version}", "{arch}")
	}
}

func (i Image) check(p *problems, key string) {
	p.require(i.Family == "cloud-init" || i.Family == "ignition", key+".family", "must be cloud-init or ignition, not %q", i.Family)
	p.require((i.Stream == "") != (i.Disk == nil), key, "needs either a stream or a disk")
	if i.Disk != nil {
		i.Disk.check(p, key+".disk")
	} else if i.Stream != "" {
		p.requireURL(key+".stream", i.Stream)
	}
}

func (a Addon) check(p *problems, key string) {
	p.requireURL(key+".url", a.URL, "{version}")
	p.require(a.Version != "" || !strings.Contains(a.URL, "{version}"), key+".version", "is required by the url")
	p.require(a.NewestKubernetes == "" || minorName.MatchString(a.NewestKubernetes), key+".newestKubernetes", "must be a minor such as v1.36")
	p.require(a.SHA256 == "" || sha256Hex.MatchString(a.SHA256), key+".sha256", "must be 64 hexadecimal digits")
}
