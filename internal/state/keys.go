package state

import (
	"time"

	"github.com/slipway/slipway/internal/secret"
)

// Keys are made before anything else and never again.
type Keys struct {
	// SSHSeed gives the login key and every host key.
	SSHSeed secret.Sealed `json:"sshSeed"`
	// ServerCA is the certificate that signs the API's. ClientCA signs its users'.
	ServerCA     string            `json:"serverCA"`
	ClientCA     secret.SealedPair `json:"clientCA"`
	WorkerToken  secret.Sealed     `json:"workerToken"`
	ControlPlane ControlPlaneKeys  `json:"controlPlane,omitzero"`
}

// ControlPlaneKeys go to control planes only.
type ControlPlaneKeys struct {
	// Authorities are keyed by the distribution's names for them.
	Authorities    map[string]secret.SealedPair `json:"authorities"`
	ServiceAccount secret.SealedPair            `json:"serviceAccount"`
	Token          secret.Sealed                `json:"token"`
	// EncryptionKey encrypts Secrets at rest, where the distribution makes no key of its own.
	EncryptionKey secret.Sealed `json:"encryptionKey,omitempty"`
}

// Exist reports whether the keys have been made.
func (k Keys) Exist() bool { return k.SSHSeed != "" }

// LoginKey is the SSH key with which slipway logs in to nodes.
func LoginKey(seed string) secret.SSHKey { return secret.DeriveSSHKey(seed, "login") }

// IssueAdmin signs a certificate with full rights in the cluster.
func IssueAdmin(key *secret.Key, clientCA secret.SealedPair, user string, lifetime time.Duration) (secret.Pair, time.Time, error) {
	return Issue(key, clientCA, user, "system:masters", lifetime)
}

// Issue signs a certificate for a Kubernetes user in a group.
func Issue(key *secret.Key, clientCA secret.SealedPair, user, group string, lifetime time.Duration) (secret.Pair, time.Time, error) {
	private, err := key.Open(clientCA.Private)
	if err != nil {
		return secret.Pair{}, time.Time{}, err
	}
	return secret.IssueClient(secret.Pair{Public: clientCA.Public, Private: private}, user, group, lifetime)
}
