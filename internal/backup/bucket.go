package backup

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

// Bucket is a cluster's folder in S3. It is named by the cluster's ID, which no rename changes and no successor shares.
type Bucket struct {
	spec.S3
	endpoint             *url.URL
	folder               string
	accessKey, secretKey string
	timing               timing.Timing
}

// OpenBucket returns nil for a cluster that has none.
func OpenBucket(key *secret.Key, c state.Cluster) (*Bucket, error) {
	s3 := c.Spec.Backups.S3
	if s3 == nil {
		return nil, nil
	}
	endpoint, err := url.Parse(s3.Endpoint)
	if err != nil {
		return nil, err
	}
	secrets := secret.Opener{Key: key}
	b := &Bucket{
		S3: *s3, endpoint: endpoint, folder: path.Join(strings.Trim(s3.Folder, "/"), c.ID) + "/", timing: c.Settings.Timing(),
		accessKey: secrets.Open(c.Secrets[spec.AccessKeyKey]), secretKey: secrets.Open(c.Secrets[spec.SecretKeyKey]),
	}
	return b, secrets.Err
}

func (b *Bucket) snapshots() string { return b.folder + "snapshots/" }

func (b *Bucket) objectURL(key string) string {
	if b.PathStyle {
		return fmt.Sprintf("%s://%s/%s/%s", b.endpoint.Scheme, b.endpoint.Host, b.Bucket, key)
	}
	return fmt.Sprintf("%s://%s.%s/%s", b.endpoint.Scheme, b.Bucket, b.endpoint.Host, key)
}

// listURL has its query in the form that is signed, since older versions of curl sign it as it stands.
func (b *Bucket) listURL(prefix string) string {
	return b.objectURL("") + "?list-type=2&prefix=" + url.QueryEscape(prefix)
}

func (b *Bucket) use(ctx context.Context, verb string, request func(context.Context, *minio.Client) error) error {
	options := &minio.Options{
		Creds: credentials.NewStaticV4(b.accessKey, b.secretKey, ""), Secure: b.endpoint.Scheme == "https", Region: b.Region,
		BucketLookup: minio.BucketLookupDNS, MaxRetries: 1, Transport: http.DefaultTransport,
	}
	if b.PathStyle {
		options.BucketLookup = minio.BucketLookupPath
	}
	ctx, cancel := context.WithTimeout(ctx, b.timing.Request)
	defer cancel()
	client, err := minio.New(b.endpoint.Host, options)
	if err == nil {
		err = request(ctx, client)
	}
	if err == nil {
		return nil
	}
	switch status := minio.ToErrorResponse(err).StatusCode; {
	case status >= 300 && status < 500 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout:
		return fault.Permanentf("Check backups.s3 and its keys. The bucket must exist.", "%s bucket %s: %w", verb, b.Bucket, err)
	default:
		return fmt.Errorf("%s bucket %s: %w", verb, b.Bucket, err)
	}
}

// List returns the snapshots in the bucket.
func (b *Bucket) List(ctx context.Context) (backups []Backup, err error) {
	err = b.use(ctx, "list", func(ctx context.Context, client *minio.Client) error {
		for object := range client.ListObjectsIter(ctx, b.Bucket, minio.ListObjectsOptions{Prefix: b.snapshots(), Recursive: true}) {
			if object.Err != nil {
				return object.Err
			}
			if found, ok := fromFile(strings.TrimPrefix(object.Key, b.snapshots()), object.Size); ok {
				found.InS3 = true
				backups = append(backups, found)
			}
		}
		return nil
	})
	return backups, err
}

// PutExport keeps the cluster's encrypted record beside its snapshots.
func (b *Bucket) PutExport(ctx context.Context, export []byte) error {
	return b.use(ctx, "write to", func(ctx context.Context, client *minio.Client) error {
		_, err := client.PutObject(ctx, b.Bucket, b.folder+"state.age", bytes.NewReader(export), int64(len(export)), minio.PutObjectOptions{})
		return err
	})
}
