// Package kube talks to a cluster's Kubernetes API through a tunnel: it applies objects, waits for them and drains nodes.
package kube

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
	"github.com/slipway/slipway/internal/timing"
)

// Access is the way to one control plane's API.
type Access struct {
	// Dial connects from that control plane.
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
	ServerCA string
	Admin    secret.Pair
	Timing   timing.Timing
}

// Client is an administrator of one cluster.
type Client struct {
	http      *http.Client
	objects   dynamic.Interface
	discovery *discovery.DiscoveryClient
	timing    timing.Timing
}

// New returns a client. It connects when first used.
func New(access Access) (*Client, error) {
	config := &rest.Config{
		Host:           "https://" + net.JoinHostPort("127.0.0.1", strconv.Itoa(state.APIPort)),
		Dial:           access.Dial,
		ServerName:     state.APIName,
		CAData:         []byte(access.ServerCA),
		CertData:       []byte(access.Admin.Public),
		KeyData:        []byte(access.Admin.Private),
		UserAgent:      "slipway",
		QPS:            -1,
		Timeout:        access.Timing.Request,
		WarningHandler: rest.NoWarnings{},
	}
	tls, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	// client-go would keep its own transport in a cache, once for every certificate.
	c := &Client{timing: access.Timing, http: &http.Client{
		Transport: &http.Transport{DialContext: access.Dial, TLSClientConfig: tls},
		Timeout:   config.Timeout,
	}}
	if c.objects, err = dynamic.NewForConfigAndClient(config, c.http); err != nil {
		return nil, err
	}
	c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, c.http)
	return c, err
}

// Close drops the client's connections.
func (c *Client) Close() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }

// LoadBalancerServices returns the UIDs of the Services of type LoadBalancer.
func (c *Client) LoadBalancerServices(ctx context.Context) ([]string, error) {
	found, err := c.objects.Resource(services).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list Services: %w", err)
	}
	var uids []string
	for _, service := range found.Items {
		if kind, _, _ := unstructured.NestedString(service.Object, "spec", "type"); kind == string(corev1.ServiceTypeLoadBalancer) {
			uids = append(uids, string(service.GetUID()))
		}
	}
	return uids, nil
}
