package secret

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"time"
)

const (
	authorityLifetime = 10 * 365 * 24 * time.Hour
	// backdate allows for a node whose clock is behind.
	backdate = 15 * time.Minute
)

// Pair is a certificate or public key with its private key, in PEM.
type Pair struct{ Public, Private string }

// SealedPair is a Pair fit for storage.
type SealedPair struct {
	Public  string `json:"public"`
	Private Sealed `json:"private,omitempty"`
}

// SealPair seals the private half.
func (k *Key) SealPair(p Pair) SealedPair {
	return SealedPair{Public: p.Public, Private: k.Seal(p.Private)}
}

// OpenPair opens the private half.
func (o *Opener) OpenPair(p SealedPair) Pair {
	return Pair{Public: p.Public, Private: o.Open(p.Private)}
}

// NewAuthority makes a self-signed certificate authority.
func NewAuthority(name string) Pair {
	key := newCertificateKey()
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().Add(-backdate),
		NotAfter:              time.Now().Add(authorityLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	return certificatePair(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)), key)
}

// IssueClient signs a client certificate for a Kubernetes user in a group. It ends no later than the authority.
func IssueClient(authority Pair, user, group string, lifetime time.Duration) (Pair, time.Time, error) {
	ca, err := tls.X509KeyPair([]byte(authority.Public), []byte(authority.Private))
	if err != nil {
		return Pair{}, time.Time{}, fmt.Errorf("read the certificate authority: %w", err)
	}
	if time.Now().After(ca.Leaf.NotAfter) {
		return Pair{}, time.Time{}, fmt.Errorf("the certificate authority expired on %s; is this machine's clock right?", ca.Leaf.NotAfter.Format(time.DateOnly))
	}
	if lifetime < time.Second {
		return Pair{}, time.Time{}, fmt.Errorf("a certificate must last at least a second, not %s", lifetime)
	}
	key := newCertificateKey()
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: []string{group}},
		NotBefore:   time.Now().Add(-backdate),
		NotAfter:    time.Now().Add(min(lifetime, time.Until(ca.Leaf.NotAfter))).Truncate(time.Second),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return Pair{}, time.Time{}, err
	}
	return certificatePair(der, key), template.NotAfter, nil
}

// NewServiceAccountKey makes the key that signs service account tokens. k3s takes only RSA in PKCS #1.
func NewServiceAccountKey() Pair {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	return Pair{
		Public:  encodePEM("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(key.Public()))),
		Private: encodePEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)),
	}
}

func newCertificateKey() *ecdsa.PrivateKey {
	return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
}

func certificatePair(der []byte, key *ecdsa.PrivateKey) Pair {
	return Pair{Public: encodePEM("CERTIFICATE", der), Private: encodePEM("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(key)))}
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
