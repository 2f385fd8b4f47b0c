package engine

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"time"

	"go.temporal.io/sdk/client"
)

// serverName is the name in the engine's certificate.
const serverName = "engine.slipway.internal"

// ensureIdentity makes the engine's only credential: a key and its self-signed certificate, in
// one file. Both ends of every connection present it and trust nothing else. So whoever can read
// the file is the owner, and an impostor on the engine's port learns nothing from a client.
func (e Engine) ensureIdentity() error {
	if _, err := os.Stat(e.path(identityFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: serverName},
		DNSNames: []string{serverName},
		// No clock, however wrong, should lock the owner out. This end means "never" (RFC 5280).
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return e.writeFile(identityFile, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}),
	))
}

func (e Engine) clientTLS() (*tls.Config, error) {
	path := e.path(identityFile)
	identity, err := tls.LoadX509KeyPair(path, path)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w; stop the engine and remove that file to get a new one", path, err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(identity.Leaf)
	return &tls.Config{
		Certificates: []tls.Certificate{identity},
		RootCAs:      trusted,
		ServerName:   serverName,
		MinVersion:   tls.VersionTLS13,
	}, nil
}

// ClientOptions connects a Temporal client to the engine. Its logger writes warnings and errors
// to standard error.
func (e Engine) ClientOptions(info Info) (client.Options, error) {
	config, err := e.clientTLS()
	if err != nil {
		return client.Options{}, err
	}
	return client.Options{
		HostPort:          info.Address,
		Namespace:         info.Namespace,
		ConnectionOptions: client.ConnectionOptions{TLS: config, GrpcCompression: &client.GrpcCompressionNone{}},
		Logger:            sdkLogger(slog.LevelWarn),
	}, nil
}

// Exports is the KEY=value pairs that connect temporal and tctl to the engine. The values are not
// quoted for a shell. They name the credential's file and hold no secret themselves.
func (e Engine) Exports(info Info) ([]string, error) {
	if _, err := e.clientTLS(); err != nil {
		return nil, err
	}
	identity := e.path(identityFile)
	return []string{
		"TEMPORAL_ADDRESS=" + info.Address,
		"TEMPORAL_NAMESPACE=" + info.Namespace,
		"TEMPORAL_TLS=true",
		"TEMPORAL_TLS_CLIENT_CERT_PATH=" + identity,
		"TEMPORAL_TLS_CLIENT_KEY_PATH=" + identity,
		"TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + identity,
		"TEMPORAL_TLS_SERVER_NAME=" + serverName,
		"TEMPORAL_CLI_ADDRESS=" + info.Address,
		"TEMPORAL_CLI_NAMESPACE=" + info.Namespace,
		"TEMPORAL_CLI_TLS_CERT=" + identity,
		"TEMPORAL_CLI_TLS_KEY=" + identity,
		"TEMPORAL_CLI_TLS_CA=" + identity,
		"TEMPORAL_CLI_TLS_SERVER_NAME=" + serverName,
	}, nil
}
