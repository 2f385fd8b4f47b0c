package kube

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

var (
	bootstrapToken = regexp.MustCompile(`^([a-z0-9]{6})\.([a-z0-9]{16})$`)
	versionLine    = regexp.MustCompile(`(?m)^kubernetesVersion:.*$`)
	tagAndDigest   = regexp.MustCompile(`[:@][^/]*$`)
)

// AllowBootstrapToken lets kubeadm join with a token for at least lifetime, as `kubeadm token create` would.
func (c *Client) AllowBootstrapToken(ctx context.Context, token string, lifetime time.Duration) error {
	parts := bootstrapToken.FindStringSubmatch(token)
	if parts == nil {
		return errors.New("the join token is not of the form abcdef.0123456789abcdef")
	}
	name, expiry := "bootstrap-token-"+parts[1], time.Now().Add(lifetime)
	present, err := get[corev1.Secret](ctx, c, secrets, metav1.NamespaceSystem, name)
	if err == nil {
		if until, err := time.Parse(time.RFC3339, string(present.Data["expiration"])); err == nil && until.After(expiry) {
			expiry = until
		}
	} else if !apierrors.IsNotFound(err) {
		return fmt.Errorf("read the join token: %w", err)
	}
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.Secret{
		APIVersion: "v1", Kind: "Secret",
		Namespace: metav1.NamespaceSystem, Name: name,
		Type: corev1.SecretTypeBootstrapToken,
		Data: map[string][]byte{
			"token-id":                       []byte(parts[1]),
			"token-secret":                   []byte(parts[2]),
			"expiration":                     []byte(expiry.UTC().Format(time.RFC3339)),
			"usage-bootstrap-authentication": []byte("true"),
			"usage-bootstrap-signing":        []byte("true"),
			"auth-extra-groups":              []byte("system:bootstrappers:kubeadm:default-node-token"),
		},
	})
	if err != nil {
		return err
	}
	return c.Apply(ctx, []*unstructured.Unstructured{{Object: object}})
}

// SetKubeadmVersion sets the version that joining control planes run, and that of kube-proxy if the cluster has it.
func (c *Client) SetKubeadmVersion(ctx context.Context, version string) error {
	const key = "ClusterConfiguration"
	version = "v" + strings.TrimPrefix(version, "v")
	found := false
	err := edit(ctx, c, configMaps, metav1.NamespaceSystem, "kubeadm-config", func(config *corev1.ConfigMap) {
		if found = versionLine.MatchString(config.Data[key]); found {
			config.Data[key] = versionLine.ReplaceAllLiteralString(config.Data[key], "kubernetesVersion: "+version)
		}
	})
	if err == nil && !found {
		err = errors.New("its " + key + " has no kubernetesVersion")
	}
	if err != nil {
		return fmt.Errorf("set the version in ConfigMap kube-system/kubeadm-config: %w", err)
	}
	err = edit(ctx, c, daemonSets, metav1.NamespaceSystem, "kube-proxy", func(proxy *appsv1.DaemonSet) {
		for i := range proxy.Spec.Template.Spec.Containers {
			if container := &proxy.Spec.Template.Spec.Containers[i]; container.Name == "kube-proxy" {
				container.Image = tagAndDigest.ReplaceAllLiteralString(container.Image, "") + ":" + strings.ReplaceAll(version, "+", "_")
			}
		}
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("set the version of kube-proxy: %w", err)
	}
	return nil
}
