package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"
)

const (
	requestTimeout = 5 * time.Second
	serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/"
)

var errNotFound = errors.New("not found")

// api is a JSON API that takes a bearer token: Kubernetes's or Hetzner's.
type api struct {
	url, token string
	client     http.Client
}

func hetznerAPI() *api {
	return &api{url: os.Getenv("HCLOUD_ENDPOINT"), token: os.Getenv("HCLOUD_TOKEN"), client: http.Client{Timeout: requestTimeout}}
}

func kubernetesAPI() (*api, error) {
	token, err := os.ReadFile(serviceAccount + "token")
	if err != nil {
		return nil, err
	}
	authority, err := os.ReadFile(serviceAccount + "ca.crt")
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	return &api{
		url:    "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")) + "/api/v1",
		token:  string(token),
		client: http.Client{Timeout: requestTimeout, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
	}, nil
}

func (a *api) do(method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequest(method, a.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	if body != nil {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch response.StatusCode {
	case http.StatusOK:
		return text, err
	case http.StatusNotFound:
		return nil, fmt.Errorf("%s %s: %w", method, path, errNotFound)
	}
	return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
}

func get[T any](a *api, path string) (value T, err error) {
	text, err := a.do(http.MethodGet, path, nil)
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	return value, err
}

// node is a Node, or a merge patch for one.
type node struct {
	Metadata struct {
		Name            string            `json:"name,omitzero"`
		ResourceVersion string            `json:"resourceVersion,omitzero"`
		Labels          map[string]string `json:"labels,omitzero"`
		Annotations     map[string]string `json:"annotations,omitzero"`
	} `json:"metadata"`
	Spec struct {
		PodCIDR    netip.Prefix `json:"podCIDR,omitzero"`
		ProviderID string       `json:"providerID,omitzero"`
		Taints     []taint      `json:"taints,omitzero"`
	} `json:"spec"`
	Status struct {
		Addresses  []address   `json:"addresses,omitzero"`
		Conditions []condition `json:"conditions,omitzero"`
	} `json:"status"`
}

type condition struct{ Type, Status string }

type taint struct {
	Key       string `json:"key"`
	Value     string `json:"value,omitzero"`
	Effect    string `json:"effect"`
	TimeAdded string `json:"timeAdded,omitzero"`
}

type address struct {
	Type    string `json:"type"`
	Address string `json:"address"`
}

func (a *api) nodes() ([]node, error) {
	list, err := get[struct{ Items []node }](a, "/nodes?resourceVersion=0")
	return list.Items, err
}

func (a *api) patchNode(path string, patch node) error {
	body, err := json.Marshal(patch)
	if err == nil {
		_, err = a.do(http.MethodPatch, "/nodes/"+path, body)
	}
	return err
}
