package kubernetes

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	bootstrapTokenPattern = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)
	secureTokenPattern    = regexp.MustCompile(`^K10([0-9a-f]{64})::([^:]+):(.+)$`)

	errNotAuthorized = errors.New("not authorized: the cluster does not know this token")
)

// A k3sToken is K10<hash of the server CA>::<user>:<secret>, or a bare secret.
type k3sToken struct {
	caHash, user, secret string
}

func parseK3sToken(text string) (k3sToken, error) {
	if parts := secureTokenPattern.FindStringSubmatch(text); parts != nil {
		return k3sToken{caHash: parts[1], user: parts[2], secret: parts[3]}, nil
	}
	switch {
	case strings.HasPrefix(text, "K10"):
		return k3sToken{}, errors.New("invalid token format")
	case bootstrapTokenPattern.MatchString(text):
		return k3sToken{}, errors.New("the token has the shape of a bootstrap token, which the cluster does not have")
	}
	return k3sToken{secret: text}, nil
}

// readK3sToken parses a token and checks that it is meant for the cluster's CA.
func (c *Cluster) readK3sToken(text string) (k3sToken, error) {
	token, err := parseK3sToken(text)
	if err != nil {
		return k3sToken{}, err
	}
	hash := fmt.Sprintf("%x", sha256.Sum256(c.serverCA.files.Certificate))
	if token.caHash != "" && token.caHash != hash {
		return k3sToken{}, fmt.Errorf("token CA hash does not match the cluster's CA certificate hash: %s != %s", token.caHash, hash)
	}
	return token, nil
}

// loadTokens checks the founder's tokens and keeps k3s's secrets.
func (c *Cluster) loadTokens() error {
	for _, token := range c.config.BootstrapTokens {
		if !bootstrapTokenPattern.MatchString(token.Token) {
			return fmt.Errorf("a bootstrap token is not of the form %s", bootstrapTokenPattern)
		}
	}
	server, err := c.readK3sToken(c.config.Token)
	if err != nil {
		return err
	}
	c.serverSecret = server.secret
	// k3s takes agent-token as the password itself, whatever its form.
	c.agentSecret = cmp.Or(c.config.AgentToken, server.secret)
	return nil
}

func (c *Cluster) checkToken(join JoinConfig) error {
	switch {
	case join.Distribution != c.config.Distribution:
		return fmt.Errorf("%s cannot join a cluster made by %s", join.Distribution, c.config.Distribution)
	case join.Token == "":
		return errors.New("a token is required to join")
	case join.Distribution == K3s:
		return c.checkK3sToken(join)
	default:
		return c.checkBootstrapToken(join)
	}
}

func (c *Cluster) checkK3sToken(join JoinConfig) error {
	token, err := c.readK3sToken(join.Token)
	if err != nil {
		return err
	}
	role := "node"
	if join.ControlPlane {
		role = "server"
	}
	switch user := cmp.Or(token.user, role); {
	case user == "server" && token.secret == c.serverSecret:
		return nil
	case user == "node" && token.secret == c.agentSecret && !join.ControlPlane:
		return nil
	}
	return errNotAuthorized
}

func (c *Cluster) checkBootstrapToken(join JoinConfig) error {
	if err := c.authenticate(join.Token); err != nil {
		return err
	}
	pin := fmt.Sprintf("sha256:%x", sha256.Sum256(c.serverCA.certificate.RawSubjectPublicKeyInfo))
	if len(join.CACertHashes) > 0 && !slices.Contains(join.CACertHashes, pin) {
		return fmt.Errorf("the cluster's CA is invalid: none of the public keys %q are pinned", pin)
	}
	return nil
}
