package secret_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/secret"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestOnlyItsKeyOpensASecret(t *testing.T) {
	key, other := must(secret.NewKey()), must(secret.NewKey())
	for _, text := range []string{"", "token", "two\nlines\x00\xff", strings.Repeat("x", 100_000)} {
		require.Equal(t, text, must(key.Open(key.Seal(text))))
	}
	sealed := key.Seal("token")
	for _, bad := range []secret.Sealed{other.Seal("token"), sealed[:len(sealed)-8], "token"} {
		opener := secret.Opener{Key: key}
		require.Empty(t, opener.Open(bad)+opener.Open(sealed))
		_, permanent := fault.From(opener.Err)
		require.True(t, permanent)
	}
}

func TestPostQuantumKeyWorksToo(t *testing.T) {
	text := must(age.GenerateHybridIdentity()).String()
	starter, worker := must(secret.ParseKey(text)), must(secret.ParseKey(text))
	require.Equal(t, "token", must(worker.Open(starter.Seal("token"))))
	require.Equal(t, starter.Fingerprint(), worker.Fingerprint())
}

func TestRedactLeavesNoPartOfASecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	const password = "0123456789abcdef"
	sealer, opener := must(secret.KeyFile(path)), must(secret.KeyFile(path))
	for _, text := range []string{password, "socks5://me:" + password + "@proxy", "short"} {
		must(opener.Open(sealer.Seal(text)))
	}
	for range 20 {
		for _, key := range []*secret.Key{sealer, opener} {
			require.Equal(t, "short [secret] [secret]", key.Redact("short socks5://me:"+password+"@proxy "+password))
		}
	}
}

func TestRacingCommandsGetOneKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "home", "key")
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			first := must(secret.KeyFile(path)).Fingerprint()
			assert.Equal(t, first, must(secret.KeyFile(path)).Fingerprint())
		})
	}
	racers.Wait()
	require.Len(t, must(os.ReadDir(filepath.Dir(path))), 1)
	require.EqualValues(t, 0o600, must(os.Stat(path)).Mode().Perm())
}

func TestADamagedKeyIsNeitherReplacedNorShown(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	key := must(secret.KeyFile(path))
	text := strings.TrimSpace(string(must(os.ReadFile(path))))
	require.Equal(t, key.Fingerprint(), must(secret.ParseKey("# created: today\r\n"+text+"\r\n")).Fingerprint())

	for _, damaged := range []string{"", text[:len(text)-1], text + "\n" + text} {
		require.NoError(t, os.WriteFile(path, []byte(damaged), 0o600))
		_, err := secret.KeyFile(path)
		require.ErrorContains(t, err, "not one age identity")
		require.NotContains(t, err.Error(), text[20:40])
		require.Equal(t, damaged, string(must(os.ReadFile(path))))
	}
}

func leaf(p secret.Pair) *x509.Certificate {
	return must(tls.X509KeyPair([]byte(p.Public), []byte(p.Private))).Leaf
}

func TestClientCertificates(t *testing.T) {
	authority, roots := secret.NewAuthority("clients"), x509.NewCertPool()
	roots.AddCert(leaf(authority))
	client, ends, err := secret.IssueClient(authority, "ops", "admins", time.Hour)
	require.NoError(t, err)
	require.Equal(t, "CN=ops,O=admins", leaf(client).Subject.String())
	require.True(t, ends.Equal(leaf(client).NotAfter))
	for offset, valid := range map[time.Duration]bool{-10 * time.Minute: true, 30 * time.Minute: true, 61 * time.Minute: false} {
		_, err := leaf(client).Verify(x509.VerifyOptions{Roots: roots, CurrentTime: time.Now().Add(offset), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
		require.Equal(t, valid, err == nil, "%s: %v", offset, err)
	}

	_, ends, err = secret.IssueClient(authority, "ops", "admins", 100*365*24*time.Hour)
	require.NoError(t, err)
	require.False(t, ends.After(leaf(authority).NotAfter))
}

func TestNoCertificateIsDeadOnArrival(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(-time.Hour), IsCA: true, BasicConstraintsValid: true}
	expired := secret.Pair{
		Public:  string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))})),
		Private: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})),
	}
	_, _, err := secret.IssueClient(expired, "ops", "admins", time.Hour)
	require.ErrorContains(t, err, "expired on")
	_, _, err = secret.IssueClient(secret.NewAuthority("clients"), "ops", "admins", -time.Hour)
	require.ErrorContains(t, err, "at least a second")
}

func TestServiceAccountKeyIsPKCS1(t *testing.T) {
	pair := secret.NewServiceAccountKey()
	private, _ := pem.Decode([]byte(pair.Private))
	public, _ := pem.Decode([]byte(pair.Public))
	require.True(t, must(x509.ParsePKCS1PrivateKey(private.Bytes)).PublicKey.Equal(must(x509.ParsePKIXPublicKey(public.Bytes))))
}

func TestDerivedSSHKeys(t *testing.T) {
	key := secret.DeriveSSHKey("seed", "login")
	// Were the derivation to change, no existing cluster could be logged in to.
	require.Equal(t, "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOGpQYcvpt863VNYg65ocvFkIiKXGylhqLkgxwJRdLF5", key.Public())
	require.NotEqual(t, key.Public(), secret.DeriveSSHKey("seed", "host").Public())
	require.NotEqual(t, key.Public(), secret.DeriveSSHKey("other", "login").Public())
	require.Equal(t, key.Signer().PublicKey(), must(ssh.ParsePrivateKey([]byte(key.Private()))).PublicKey())
}

func TestRandom(t *testing.T) {
	require.Regexp(t, `^[a-z0-9]{64}$`, secret.Random(64))
	require.NotEqual(t, secret.Random(16), secret.Random(16))
}
