package secret

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/pem"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Random returns n random lower-case letters and digits.
func Random(n int) string {
	var text string
	for len(text) < n {
		text += rand.Text()
	}
	return strings.ToLower(text[:n])
}

// SSHKey is an ED25519 key.
type SSHKey struct{ private ed25519.PrivateKey }

// DeriveSSHKey returns the key for one purpose. It reveals neither the seed nor the seed's other keys,
// so one sealed seed stands for every key that a cluster will need.
func DeriveSSHKey(seed, purpose string) SSHKey {
	mac := hmac.New(sha256.New, []byte(seed))
	mac.Write([]byte(purpose))
	return SSHKey{private: ed25519.NewKeyFromSeed(mac.Sum(nil))}
}

// Signer logs in with the key.
func (k SSHKey) Signer() ssh.Signer { return must(ssh.NewSignerFromKey(k.private)) }

// Public is the key as a line of authorized_keys, without the line end.
func (k SSHKey) Public() string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(k.Signer().PublicKey())))
}

// Private is the key as OpenSSH stores it.
func (k SSHKey) Private() string {
	return string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(k.private, ""))))
}

// must is for making and encoding our own keys, which no input can cause to fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
