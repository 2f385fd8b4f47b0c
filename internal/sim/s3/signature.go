package s3

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
)

// The names that Signature Version 4 fixes.
const (
	DateHeader    = "X-Amz-Date"
	DateLayout    = "20060102T150405Z"
	PayloadHeader = "X-Amz-Content-Sha256"

	algorithm = "AWS4-HMAC-SHA256"
)

// A Signer makes the signatures of one request.
type Signer struct {
	AccessKey, SecretKey, Region, Service string
	// Date is in DateLayout.
	Date string
}

// Canonical is what is signed of a request besides its method. Clients differ in how they spell Path and Query.
type Canonical struct {
	Path, Query, PayloadHash string
	// Headers are names, in lower case and in order.
	Headers []string
}

// Authorization is the value of that header.
func (s Signer) Authorization(r *http.Request, c Canonical) string {
	return fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%s",
		algorithm, s.AccessKey, s.scope(), strings.Join(c.Headers, ";"), s.signRequest(r, c))
}

func (s Signer) signRequest(r *http.Request, c Canonical) string {
	lines := []string{r.Method, c.Path, c.Query}
	for _, name := range c.Headers {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		lines = append(lines, name+":"+strings.Join(strings.Fields(value), " "))
	}
	lines = append(lines, "", strings.Join(c.Headers, ";"), c.PayloadHash)
	return s.sign(algorithm, Hash([]byte(strings.Join(lines, "\n"))))
}

func (s Signer) signChunk(previous string, chunk []byte) string {
	return s.sign(algorithm+"-PAYLOAD", previous+"\n"+Hash(nil)+"\n"+Hash(chunk))
}

func (s Signer) scope() string {
	day, _, _ := strings.Cut(s.Date, "T")
	return day + "/" + s.Region + "/" + s.Service + "/aws4_request"
}

func (s Signer) sign(kind, subject string) string {
	key := []byte("AWS4" + s.SecretKey)
	for _, step := range append(strings.Split(s.scope(), "/"), kind+"\n"+s.Date+"\n"+s.scope()+"\n"+subject) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(step))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key)
}

// Hash is a SHA-256 in hex.
func Hash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
