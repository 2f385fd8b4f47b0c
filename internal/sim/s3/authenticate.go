package s3

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxClockSkew = 15 * time.Minute
	// defaultRegion is what a client signs for while it asks for the right one.
	defaultRegion = "us-east-1"

	unsignedPayload = "UNSIGNED-PAYLOAD"
	chunkedPayload  = "STREAMING-" + algorithm + "-PAYLOAD"
)

var (
	// authorization captures the access key, the region, the signed headers and the signature.
	authorization = regexp.MustCompile(`^` + algorithm + ` Credential=([^/]+)/\d{8}/([^/]*)/s3/aws4_request, ?SignedHeaders=([^,]+), ?Signature=(\w+)$`)

	wrongSignature = refuse(http.StatusForbidden, "SignatureDoesNotMatch", "the signature is not the one that the request and the key make")
	incompleteBody = refuse(http.StatusBadRequest, "IncompleteBody", "the body is not as long as announced")
)

// authenticate checks a request's signature, and leaves it with its plain payload.
func (s *Server) authenticate(r *http.Request) *refusal {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	switch {
	case parts == nil:
		return refuse(http.StatusForbidden, "AccessDenied", "the request has no Authorization header of Signature Version 4 for s3")
	case parts[1] != s.AccessKey:
		return refuse(http.StatusForbidden, "InvalidAccessKeyId", "the access key does not exist")
	case parts[2] != s.Region && (parts[2] != defaultRegion || !asksForLocation(r)):
		return &refusal{status: http.StatusBadRequest, Code: "AuthorizationHeaderMalformed", Message: "the region is wrong", Region: s.Region}
	}
	signer := Signer{SecretKey: s.SecretKey, Region: parts[2], Service: "s3", Date: r.Header.Get(DateHeader)}
	signed := Canonical{
		Path: strings.ReplaceAll(escape(r.URL.Path), "%2F", "/"), Query: canonicalQuery(r.URL.Query()),
		PayloadHash: r.Header.Get(PayloadHeader), Headers: strings.Split(parts[3], ";"),
	}
	if refused := checkHeaders(r, signed.Headers); refused != nil {
		return refused
	}
	if signer.signRequest(r, signed) != parts[4] {
		return wrongSignature
	}
	return unwrapPayload(r, signer, parts[4])
}

func checkHeaders(r *http.Request, signed []string) *refusal {
	for _, name := range append(slices.Collect(maps.Keys(r.Header)), "Host") {
		if (name == "Host" || strings.HasPrefix(name, "X-Amz-")) && !slices.Contains(signed, strings.ToLower(name)) {
			return refuse(http.StatusForbidden, "AccessDenied", "the header "+name+" is not signed")
		}
	}
	switch sent, err := time.Parse(DateLayout, r.Header.Get(DateHeader)); {
	case err != nil || time.Since(sent).Abs() > maxClockSkew:
		return refuse(http.StatusForbidden, "RequestTimeTooSkewed", "the request's time is too far from the server's")
	case r.Header.Get(PayloadHeader) == "":
		return refuse(http.StatusBadRequest, "InvalidRequest", "missing required header "+PayloadHeader)
	case r.ContentLength < 0:
		return refuse(http.StatusLengthRequired, "MissingContentLength", "the request needs a Content-Length")
	}
	return nil
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func canonicalQuery(query url.Values) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for _, value := range slices.Sorted(slices.Values(query[name])) {
			pairs = append(pairs, escape(name)+"="+escape(value))
		}
	}
	return strings.Join(pairs, "&")
}

func unwrapPayload(r *http.Request, signer Signer, signature string) (refused *refusal) {
	body, err := io.ReadAll(r.Body)
	switch claimed := r.Header.Get(PayloadHeader); {
	case err != nil:
		return incompleteBody
	case claimed == chunkedPayload:
		if body, refused = joinChunks(body, signer, signature); refused != nil {
			return refused
		}
		if r.Header.Get("X-Amz-Decoded-Content-Length") != strconv.Itoa(len(body)) {
			return incompleteBody
		}
		r.Header.Del("Content-Encoding")
	case strings.HasPrefix(claimed, "STREAMING-"):
		return refuse(http.StatusNotImplemented, "NotImplemented", "the simulator does not model "+claimed)
	case claimed != unsignedPayload && claimed != Hash(body):
		return refuse(http.StatusBadRequest, "XAmzContentSHA256Mismatch", "the body does not have the hash in "+PayloadHeader)
	}
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	r.Header.Set("Content-Length", strconv.Itoa(len(body)))
	r.Header.Del(PayloadHeader)
	return nil
}

// joinChunks reads chunks up to an empty one. Each one's signature covers that of the one before.
func joinChunks(rest []byte, signer Signer, signature string) (payload []byte, refused *refusal) {
	const lineEnd = "\r\n"
	for {
		line, after, _ := bytes.Cut(rest, []byte(lineEnd))
		sizeText, claimed, _ := strings.Cut(string(line), ";chunk-signature=")
		size, err := strconv.ParseUint(sizeText, 16, 31)
		if err != nil || int(size)+len(lineEnd) > len(after) {
			return nil, incompleteBody
		}
		if signature = signer.signChunk(signature, after[:size]); signature != claimed {
			return nil, wrongSignature
		}
		if size == 0 {
			return payload, nil
		}
		payload, rest = append(payload, after[:size]...), after[int(size)+len(lineEnd):]
	}
}
