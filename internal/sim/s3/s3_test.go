package s3_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/s3"
)

func start(t *testing.T) *s3.Server {
	server, err := s3.Start()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server
}

func connect(t *testing.T, s *s3.Server, region, accessKey, secretKey string) *minio.Client {
	client, err := minio.New(strings.TrimPrefix(s.Endpoint, "http://"), &minio.Options{Creds: credentials.NewStaticV4(accessKey, secretKey, ""), Region: region})
	require.NoError(t, err)
	return client
}

func TestARealClientKeepsObjects(t *testing.T) {
	s := start(t)
	client := connect(t, s, "", s.AccessKey, s.SecretKey)
	const key = "a folder/v1+k3s1"
	content := bytes.Repeat([]byte("several chunks"), 10_000)
	_, err := client.PutObject(t.Context(), s.Bucket, key, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
	require.NoError(t, err)
	require.NoError(t, s.Put("other", []byte("x")))

	var listed []string
	for object := range client.ListObjects(t.Context(), s.Bucket, minio.ListObjectsOptions{Prefix: "a folder/"}) {
		require.NoError(t, object.Err)
		listed = append(listed, object.Key)
	}
	require.Equal(t, []string{key}, listed)
	for key, want := range map[string][]byte{key: content, "other": []byte("x")} {
		object, err := client.GetObject(t.Context(), s.Bucket, key, minio.GetObjectOptions{})
		require.NoError(t, err)
		read, err := io.ReadAll(object)
		require.NoError(t, err)
		require.Equal(t, want, read)
	}
	require.NoError(t, client.RemoveObject(t.Context(), s.Bucket, key, minio.RemoveObjectOptions{}))
	require.Equal(t, []string{"other"}, s.Keys())
}

func TestRefusals(t *testing.T) {
	s := start(t)
	for want, c := range map[string]struct{ region, accessKey, secretKey, bucket string }{
		"SignatureDoesNotMatch":        {s.Region, s.AccessKey, "wrong", s.Bucket},
		"InvalidAccessKeyId":           {s.Region, "wrong", s.SecretKey, s.Bucket},
		"AuthorizationHeaderMalformed": {"nbg1", s.AccessKey, s.SecretKey, s.Bucket},
		"NoSuchBucket":                 {s.Region, s.AccessKey, s.SecretKey, "wrong"},
	} {
		_, err := connect(t, s, c.region, c.accessKey, c.secretKey).PutObject(t.Context(), c.bucket, "a", strings.NewReader("a"), 1, minio.PutObjectOptions{})
		require.Equal(t, want, minio.ToErrorResponse(err).Code, err)
	}
	require.Empty(t, s.Keys())
}
