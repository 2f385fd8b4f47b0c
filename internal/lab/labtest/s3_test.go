//go:build lab && labfull

package labtest

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/slipway/slipway/internal/lab/parts"
)

const (
	s3Address = parts.Address + ":8333"
	bucket    = "etcd"
)

// s3Variables hold the secrets of the cluster file.
var s3Variables = []string{"S3_ACCESS_KEY", "S3_SECRET_KEY", "BACKUP_PASSPHRASE"}

// startS3 puts new keys into the environment, for the cluster file.
func (l *lab) startS3() *minio.Client {
	l.Helper()
	for _, variable := range s3Variables {
		l.Setenv(variable, rand.Text())
	}
	return l.serveS3(os.Getenv("S3_ACCESS_KEY"), os.Getenv("S3_SECRET_KEY"))
}

// serveS3 starts SeaweedFS, which ends with the lab, and makes the bucket.
func (l *lab) serveS3(accessKey, secretKey string) *minio.Client {
	l.Helper()
	identities := l.file(fmt.Sprintf(`{"identities": [{"name": "lab", "actions": ["Admin"], "credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, accessKey, secretKey))
	data, err := os.MkdirTemp("", "s3-")
	l.must(err)
	l.must(exec.Command("weed", "-logdir="+data, "server", "-dir="+data, "-ip=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=256", "-volume.max=20", "-filer.localSocket="+data+"/filer.sock",
		"-s3", "-s3.ip.bind="+parts.Address, "-s3.config="+identities, "-s3.localSocket="+data+"/s3.sock").Start())

	client := l.s3Client(accessKey, secretKey)
	l.eventually("S3 has the bucket", func() error { return client.MakeBucket(l.Context(), bucket, minio.MakeBucketOptions{}) })
	l.eventually("it takes objects", func() error {
		const text = "The server's volumes come up after its API."
		_, err := client.PutObject(l.Context(), bucket, "first", strings.NewReader(text), int64(len(text)), minio.PutObjectOptions{})
		return err
	})
	if _, err := l.s3Client(accessKey, "wrong").ListBuckets(l.Context()); minio.ToErrorResponse(err).Code != "SignatureDoesNotMatch" {
		l.Fatalf("S3 does not check signatures: a wrong secret gives %v", err)
	}
	return client
}

func (l *lab) s3Client(accessKey, secretKey string) *minio.Client {
	l.Helper()
	client, err := minio.New(s3Address, &minio.Options{Creds: credentials.NewStaticV4(accessKey, secretKey, ""), MaxRetries: 1})
	l.must(err)
	return client
}
