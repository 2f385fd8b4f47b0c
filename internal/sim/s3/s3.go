// Package s3 is the sim's object storage: one bucket and one key pair, in path style, on a loopback port.
package s3

import (
	"bytes"
	"crypto/rand"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// Server is a running object storage.
type Server struct {
	// Endpoint is a URL with no path, such as http://127.0.0.1:9000.
	Endpoint             string
	Region, Bucket       string
	AccessKey, SecretKey string

	objects *s3mem.Backend
	api     http.Handler
	server  *http.Server
}

// Start serves an empty bucket until Close.
func Start() (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the object storage: %w", err)
	}
	s := &Server{
		Endpoint: "http://" + listener.Addr().String(), Region: "fsn1", Bucket: "backups",
		// Real secrets hold these signs too.
		AccessKey: rand.Text()[:20], SecretKey: rand.Text() + "/+" + strings.ToLower(rand.Text()[:12]),
		objects: s3mem.New(),
	}
	if err := s.objects.CreateBucket(s.Bucket); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s.api = gofakes3.New(s.objects, gofakes3.WithoutVersioning()).Server()
	s.server = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(listener) }()
	return s, nil
}

// Close stops the server.
func (s *Server) Close() error { return s.server.Close() }

// Keys lists the bucket, in order.
func (s *Server) Keys() (keys []string) {
	list, _ := s.objects.ListBucket(s.Bucket, nil, gofakes3.ListBucketPage{}) // Nothing can delete the bucket.
	for _, object := range list.Contents {
		keys = append(keys, object.Key)
	}
	return keys
}

// Get returns an object's content.
func (s *Server) Get(key string) ([]byte, error) {
	object, err := s.objects.GetObject(s.Bucket, key, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = object.Contents.Close() }()
	return io.ReadAll(object.Contents)
}

// Put adds or replaces an object.
func (s *Server) Put(key string, content []byte) error {
	metadata := map[string]string{"Last-Modified": time.Now().UTC().Format(http.TimeFormat)}
	_, err := s.objects.PutObject(s.Bucket, key, metadata, bytes.NewReader(content), int64(len(content)), nil)
	return err
}

// A refusal is one of S3's errors.
type refusal struct {
	XMLName       xml.Name `xml:"Error"`
	Code, Message string
	Region        string `xml:",omitempty"`
	status        int
}

func refuse(status int, code, message string) *refusal {
	return &refusal{status: status, Code: code, Message: message}
}

type location struct {
	XMLName xml.Name `xml:"http://s3.amazonaws.com/doc/2006-03-01/ LocationConstraint"`
	Region  string   `xml:",chardata"`
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	refused := s.authenticate(r)
	if refused == nil {
		refused = s.checkOperation(r)
	}
	switch {
	case refused != nil:
		writeXML(w, refused.status, refused)
	case asksForLocation(r):
		writeXML(w, http.StatusOK, location{Region: s.Region})
	default:
		s.api.ServeHTTP(w, r)
	}
}

func asksForLocation(r *http.Request) bool { return r.URL.Query().Has("location") }

// knownParameters are those of reading, writing, deleting and listing objects.
var knownParameters = strings.Fields(`continuation-token delete delimiter encoding-type fetch-owner list-type location marker
	max-keys partNumber prefix start-after uploadId uploads x-id`)

func (s *Server) checkOperation(r *http.Request) *refusal {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	for name := range r.URL.Query() {
		if !slices.Contains(knownParameters, name) {
			return refuse(http.StatusNotImplemented, "NotImplemented", "the simulator does not model the parameter "+name)
		}
	}
	switch {
	case bucket == "" || key == "" && (r.Method == http.MethodPut || r.Method == http.MethodDelete):
		return refuse(http.StatusForbidden, "AccessDenied", "the key may not list, make or delete buckets")
	case bucket != s.Bucket:
		return refuse(http.StatusNotFound, "NoSuchBucket", "the bucket does not exist")
	}
	return nil
}

func writeXML[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}
