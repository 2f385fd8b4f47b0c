package programs

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/s3"
)

// askStorage makes a real request, to the world's object storage.
func askStorage(ctx context.Context, p *shell.Process, opts shell.Options) (answer, error) {
	request, err := newStorageRequest(ctx, p, opts)
	if err != nil {
		return answer{}, err
	}
	if opts.Has("aws-sigv4") {
		if err := sign(request, opts.Value("aws-sigv4"), opts.Value("u")); err != nil {
			return answer{}, err
		}
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return answer{}, curlFailure(curlNoAnswer, "%v", err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, body}, err
}

func newStorageRequest(ctx context.Context, p *shell.Process, opts shell.Options) (request *http.Request, err error) {
	method, url, upload := http.MethodGet, opts.Operands[0], opts.Value("T")
	var body []byte
	if opts.Has("T") {
		if body, err = readInput(ctx, p, upload); err != nil {
			return nil, curlFailure(curlReadFailed, "Failed to open/read local data from file: %v", err)
		}
		if method = http.MethodPut; strings.HasSuffix(url, "/") {
			url += path.Base(upload)
		}
	}
	request, err = http.NewRequestWithContext(ctx, cmp.Or(opts.Value("X"), method), url, bytes.NewReader(body))
	if err != nil || strings.Contains(url, " ") {
		return nil, curlFailure(curlBadURL, "URL using bad/illegal format")
	}
	if upload == "-" {
		request.ContentLength = -1
	}
	for _, header := range opts.Values("H") {
		name, value, _ := strings.Cut(header, ":")
		if value = strings.TrimSpace(value); value == "" {
			return nil, shell.NotModelled("a header without a value")
		}
		request.Header.Add(name, value)
	}
	return request, nil
}

// sign does as Debian 12's curl 7.88: it signs the path and the query as they were typed, and adds no
// header with the payload's hash. Later ones are kinder.
func sign(request *http.Request, provider, user string) error {
	parts := strings.Split(provider, ":")
	if len(parts) != 4 || parts[0] != "aws" || parts[1] != "amz" || parts[2] == "" {
		return shell.NotModelled("any --aws-sigv4 but aws:amz:REGION:SERVICE")
	}
	signer := s3.Signer{Region: parts[2], Service: parts[3], Date: time.Now().UTC().Format(s3.DateLayout)}
	signer.AccessKey, signer.SecretKey, _ = strings.Cut(user, ":")
	request.Header.Set(s3.DateHeader, signer.Date)
	headers := []string{"host"}
	for name := range request.Header {
		headers = append(headers, strings.ToLower(name))
	}
	slices.Sort(headers)
	request.Header.Set("Authorization", signer.Authorization(request, s3.Canonical{
		Path: request.URL.EscapedPath(), Query: request.URL.RawQuery, Headers: headers,
		PayloadHash: cmp.Or(request.Header.Get(s3.PayloadHeader), s3.Hash(nil)),
	}))
	return nil
}
