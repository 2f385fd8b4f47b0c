package kubernetes

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// See https://kubernetes.io/docs/reference/access-authn-authz/bootstrap-tokens/.
const (
	tokenSecretPrefix = "bootstrap-token-"
	expirationKey     = "expiration"
	// joinerGroup is the one that kubeadm lets read its configuration and ask for a certificate.
	joinerGroup = "system:bootstrappers:kubeadm:default-node-token"
)

// A BootstrapToken is one that kubeadm init makes.
type BootstrapToken struct {
	Token string
	// TTL is divided by the world's speed. Zero is for ever.
	TTL time.Duration
}

func (c *Cluster) tokenSecret(token BootstrapToken) *corev1.Secret {
	id, secret, _ := strings.Cut(token.Token, ".")
	data := map[string]string{
		"token-id": id, "token-secret": secret, "auth-extra-groups": joinerGroup,
		"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true",
	}
	if token.TTL > 0 {
		data[expirationKey] = time.Now().Add(c.world.scaled(token.TTL)).UTC().Format(time.RFC3339)
	}
	return &corev1.Secret{
		Namespace: metav1.NamespaceSystem, Name: tokenSecretPrefix + id,
		Type: corev1.SecretTypeBootstrapToken, StringData: data,
	}
}

// expiry reports when a token ends, if it does. One whose expiration cannot be read has ended.
func expiry(token *corev1.Secret) (end time.Time, expires bool) {
	text := string(token.Data[expirationKey])
	end, _ = time.Parse(time.RFC3339, text)
	return end, token.Type == corev1.SecretTypeBootstrapToken && text != ""
}

// authenticate checks all that kubeadm join needs of a token's Secret.
func (c *Cluster) authenticate(token string) error {
	id, password, _ := strings.Cut(token, ".")
	secret, exists := Get[*corev1.Secret](c, metav1.NamespaceSystem, tokenSecretPrefix+id)
	if !exists || secret.Type != corev1.SecretTypeBootstrapToken || !bootstrapTokenPattern.MatchString(token) {
		return errNotAuthorized
	}
	value := func(key string) string { return string(secret.Data[key]) }
	switch end, expires := expiry(secret); {
	case value("token-id") != id || value("token-secret") != password || expires && end.Before(time.Now()):
		return errNotAuthorized
	case value("usage-bootstrap-signing") != "true":
		return fmt.Errorf("could not find a JWS signature in the cluster-info ConfigMap for token ID %q", id)
	case value("usage-bootstrap-authentication") != "true":
		return fmt.Errorf("unauthorized: the token %s is not meant for authentication", id)
	case !slices.Contains(strings.Split(value("auth-extra-groups"), ","), joinerGroup):
		return fmt.Errorf("configmaps %q is forbidden: User \"system:bootstrap:%s\" is not in %s", kubeadmConfigMap, id, joinerGroup)
	}
	return nil
}

func (p *pass) cleanTokens() {
	for _, secret := range list[*corev1.Secret](p.store) {
		if secret.Type != corev1.SecretTypeBootstrapToken {
			continue
		}
		if end, expires := expiry(secret); expires && p.hasPassed(0, end) {
			p.store.remove(secret)
		}
	}
}

// ExpireBootstrapTokens lets the time of every token that has an expiration run out.
func (c *Cluster) ExpireBootstrapTokens() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, secret := range list[*corev1.Secret](c.store) {
		if _, expires := expiry(secret); expires {
			c.store.remove(secret)
		}
	}
}
