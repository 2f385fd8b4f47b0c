package kubernetes

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"
)

// CertificateLifetime is that of every leaf certificate.
const CertificateLifetime = 365 * 24 * time.Hour

// An authority is a CA with its key.
type authority struct {
	files       KeyPair
	certificate *x509.Certificate
	key         crypto.PrivateKey
}

// NewCA generates a certificate authority.
func NewCA(name string) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().Add(-time.Minute),
		NotAfter:              time.Now().Add(10 * CertificateLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return KeyPair{}, err
	}
	return encodePair(certificateDER, key)
}

// NewLeaf makes a certificate that a CA has signed, with its key.
func NewLeaf(ca KeyPair, name string, expiry time.Time) (KeyPair, error) {
	issuer, err := loadAuthority("", ca)
	if err != nil {
		return KeyPair{}, err
	}
	leaf, err := issuer.issue(&x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: expiry})
	if err != nil {
		return KeyPair{}, err
	}
	return encodePair(leaf.Certificate[0], leaf.PrivateKey.(*ecdsa.PrivateKey))
}

func encodePair(certificateDER []byte, key *ecdsa.PrivateKey) (KeyPair, error) {
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return KeyPair{}, err
	}
	return KeyPair{
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER}),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
	}, nil
}

// loadAuthority reads a CA's files, or generates a CA if there are none.
func loadAuthority(name string, files KeyPair) (*authority, error) {
	if files.Certificate == nil && files.Key == nil {
		var err error
		if files, err = NewCA(name); err != nil {
			return nil, err
		}
	}
	pair, err := tls.X509KeyPair(files.Certificate, files.Key)
	if err != nil {
		return nil, err
	}
	if !pair.Leaf.IsCA {
		return nil, errors.New("the certificate is not a certificate authority")
	}
	return &authority{files: files, certificate: pair.Leaf, key: pair.PrivateKey}, nil
}

func (a *authority) issueServer(names []string) (tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "kube-apiserver"},
		NotAfter:    time.Now().Add(CertificateLifetime),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return a.issue(template)
}

func (a *authority) issue(template *x509.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template.NotBefore = a.certificate.NotBefore
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// verify checks that the authority signed a peer's certificate for a use and,
// unless it is empty, for a name.
func (a *authority) verify(peer *x509.Certificate, usage x509.ExtKeyUsage, name string) error {
	roots := x509.NewCertPool()
	roots.AddCert(a.certificate)
	_, err := peer.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, KeyUsages: []x509.ExtKeyUsage{usage}})
	return err
}
