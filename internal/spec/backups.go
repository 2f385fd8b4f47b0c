package spec

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Backups are the etcd snapshots that the control planes take by themselves.
type Backups struct {
	Every Duration `json:"every" default:"6h"`
	// Keep is how many each control plane keeps of each kind: scheduled, manual, and before an upgrade or a restore.
	Keep int `json:"keep" default:"28"`
	S3   *S3 `json:"s3,omitempty"`
}

// S3 is a bucket that gets a copy of each snapshot, and of the cluster's record.
type S3 struct {
	Endpoint string `json:"endpoint"`
	Region   string `json:"region" default:"us-east-1"`
	Bucket   string `json:"bucket"`
	Folder   string `json:"folder,omitempty"`
	// PathStyle puts the bucket in a URL's path instead of its host.
	PathStyle bool `json:"pathStyle,omitempty"`
	// Passphrase encrypts the record.
	Passphrase Secret `json:"passphrase"`
	AccessKey  Secret `json:"accessKey"`
	SecretKey  Secret `json:"secretKey"`
}

// Secret says where the command line finds a secret. One of the two is set.
type Secret struct {
	Env string `json:"env,omitempty"`
	// File is relative to the cluster file.
	File string `json:"file,omitempty"`
}

func (s Secret) String() string {
	switch {
	case s.Env != "":
		return "{env: " + s.Env + "}"
	case s.File != "":
		return "{file: " + s.File + "}"
	}
	return ""
}

// The keys that hold a secret.
const (
	PassphraseKey = "backups.s3.passphrase"
	AccessKeyKey  = "backups.s3.accessKey"
	SecretKeyKey  = "backups.s3.secretKey"
)

// Secrets returns the file's secrets by their keys.
func (c Cluster) Secrets() map[string]Secret {
	s3 := c.Backups.S3
	if s3 == nil {
		return nil
	}
	return map[string]Secret{PassphraseKey: s3.Passphrase, AccessKeyKey: s3.AccessKey, SecretKeyKey: s3.SecretKey}
}

// maxKeep keeps the snapshots of five control planes within the one page of a bucket's listing that they read.
const maxKeep = 150

var (
	bucketName   = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)
	regionName   = regexp.MustCompile(`^[A-Za-z0-9_-]{1,63}$`)
	folderName   = regexp.MustCompile(`^[A-Za-z0-9._/-]{0,200}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

func (r *report) checkBackups(p path, b Backups) {
	if time.Duration(b.Every) < time.Minute {
		r.add(p.key("every"), "must be at least 1m, not %s", b.Every)
	}
	if b.Keep < 1 || b.Keep > maxKeep {
		r.add(p.key("keep"), "must be from 1 to %d, not %d", maxKeep, b.Keep)
	}
	if b.S3 != nil {
		r.checkS3(p.key("s3"), *b.S3)
	}
}

func (r *report) checkS3(p path, s3 S3) {
	// The URL is not repeated, as it may hold a password.
	if u, err := url.Parse(s3.Endpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
		strings.TrimSuffix(s3.Endpoint, "/") != u.Scheme+"://"+u.Host {
		r.add(p.key("endpoint"), "must be a URL with only a host, such as https://fsn1.your-objectstorage.com")
	}
	if !regionName.MatchString(s3.Region) {
		r.add(p.key("region"), "%s is not a name like eu-central", quote(s3.Region))
	}
	if !bucketName.MatchString(s3.Bucket) {
		r.add(p.key("bucket"), "must be a bucket's name: 3 to 63 lower-case letters, digits, dots and dashes")
	}
	isOdd := func(part string) bool { return strings.Trim(part, ".") == "" }
	if folder := strings.Trim(s3.Folder, "/"); !folderName.MatchString(folder) || folder != "" && slices.ContainsFunc(strings.Split(folder, "/"), isOdd) {
		r.add(p.key("folder"), "%s is not a path like backups/prod, of letters, digits, dots, dashes and underscores", quote(s3.Folder))
	}
	r.checkSecret(p.key("passphrase"), s3.Passphrase)
	r.checkSecret(p.key("accessKey"), s3.AccessKey)
	r.checkSecret(p.key("secretKey"), s3.SecretKey)
}

// checkSecret repeats no value, which may be the secret itself.
func (r *report) checkSecret(p path, s Secret) {
	switch {
	case (s.Env == "") == (s.File == ""):
		r.add(p, "is required, as either {env: NAME} or {file: PATH}")
	case s.Env != "" && !variableName.MatchString(s.Env):
		r.add(p.key("env"), "must be the name of a variable, without a $")
	}
}
