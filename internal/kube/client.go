// Package kube talks to a cluster's Kubernetes API through a tunnel: it applies objects and waits for them.
package kube

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/slipway/slipway/internal/fault"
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
		Host: "https://" + net.JoinHostPort("127.0.0.1", strconv.Itoa(state.APIPort)),
		Dial: access.Dial,
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: state.APIName,
			CAData:     []byte(access.ServerCA),
			CertData:   []byte(access.Admin.Public),
			KeyData:    []byte(access.Admin.Private),
		},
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

// Apply puts the objects in by server-side apply, in order.
func (c *Client) Apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	groups, err := restmapper.GetAPIGroupResources(c.discovery)
	if err != nil {
		return fmt.Errorf("discover the API: %w", err)
	}
	mapper := restmapper.NewDiscoveryRESTMapper(groups)
	for _, object := range objects {
		kind := object.GroupVersionKind()
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err == nil {
			_, err = c.objects.Resource(mapping.Resource).Namespace(object.GetNamespace()).
				Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "slipway", Force: true})
		}
		switch {
		case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
			return fault.Permanentf("Use a Kubernetes version that the catalog's addons support.", "apply %s %s: %w", kind.Kind, object.GetName(), err)
		case err != nil:
			return fmt.Errorf("apply %s %s: %w", kind.Kind, object.GetName(), err)
		}
	}
	return nil
}

// DeleteNode removes a Node, so that a new server can take its name.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	if err := c.nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete Node %s: %w", name, err)
	}
	return nil
}

// LoadBalancerServices returns the UIDs of the Services of type LoadBalancer.
func (c *Client) LoadBalancerServices(ctx context.Context) ([]string, error) {
	services, err := c.objects.Resource(corev1.SchemeGroupVersion.WithResource("services")).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list Services: %w", err)
	}
	var uids []string
	for _, service := range services.Items {
		if kind, _, _ := unstructured.NestedString(service.Object, "spec", "type"); kind == string(corev1.ServiceTypeLoadBalancer) {
			uids = append(uids, string(service.GetUID()))
		}
	}
	return uids, nil
}

func (c *Client) nodes() dynamic.ResourceInterface {
	return c.objects.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
}
