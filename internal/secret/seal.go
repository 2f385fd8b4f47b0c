// Package secret makes keys and certificate authorities, and seals them for storage.
package secret

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"filippo.io/age"

	"github.com/slipway/slipway/internal/fault"
)

// Sealed is a secret encrypted with age, in base64. It is safe in a workflow history.
type Sealed string

// Key seals and opens secrets.
type Key struct {
	identity  age.Identity
	recipient age.Recipient
	// seen holds the secrets that have passed through, for Redact.
	seen sync.Map
}

// NewKey makes a random key. A post-quantum one would add 2 KB to each secret, in the input of every step.
func NewKey() (*Key, error) {
	identity, err := age.GenerateX25519Identity() //nolint:staticcheck // see above
	if err != nil {
		return nil, err
	}
	return &Key{identity: identity, recipient: identity.Recipient()}, nil
}

// ParseKey reads an age identity, classic or post-quantum, alone or in a file as age-keygen writes it.
func ParseKey(text string) (*Key, error) {
	identities, err := age.ParseIdentities(strings.NewReader(strings.TrimSpace(text)))
	if err == nil && len(identities) == 1 {
		switch identity := identities[0].(type) {
		case *age.X25519Identity:
			return &Key{identity: identity, recipient: identity.Recipient()}, nil
		case *age.HybridIdentity:
			return &Key{identity: identity, recipient: identity.Recipient()}, nil
		}
	}
	// age's own error can quote the key.
	return nil, errors.New("not one age identity (AGE-SECRET-KEY-...); `age-keygen` makes one")
}

// KeyFile reads the key at path, and makes it first if there is none.
func KeyFile(path string) (*Key, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createKeyFile(path); err != nil {
			return nil, fmt.Errorf("create the sealing key: %w", err)
		}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the sealing key: %w", err)
	}
	key, err := ParseKey(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// createKeyFile links a finished file into place, so that of two racing commands one key wins whole.
func createKeyFile(path string) error {
	key, err := NewKey()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".key")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintln(draft, key.identity)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// What the key seals must not survive a power cut that the key's name does not.
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Fingerprint names the key without giving it away. It fits a Hetzner label.
func (k *Key) Fingerprint() string {
	sum := sha256.Sum256(fmt.Append(nil, k.recipient))
	return hex.EncodeToString(sum[:8])
}

// Seal encrypts a secret. Nothing seals to nothing.
func (k *Key) Seal(secret string) Sealed {
	if secret == "" {
		return ""
	}
	k.remember(secret)
	var out bytes.Buffer
	w, err := age.Encrypt(&out, k.recipient)
	if err == nil {
		_, err = io.WriteString(w, secret)
		err = errors.Join(err, w.Close())
	}
	if err != nil {
		panic(err) // A valid recipient and a buffer cannot fail.
	}
	return Sealed(base64.StdEncoding.EncodeToString(out.Bytes()))
}

// IsSealed tells a sealed secret from one that was pasted in clear. It needs no key.
func (s Sealed) IsSealed() bool {
	// This is "age-encryption.org" in base64.
	return strings.HasPrefix(string(s), "YWdlLWVuY3J5cHRpb24ub3Jn")
}

// Open decrypts a secret.
func (k *Key) Open(sealed Sealed) (string, error) {
	if sealed == "" {
		return "", nil
	}
	var secret []byte
	r, err := age.Decrypt(base64.NewDecoder(base64.StdEncoding, strings.NewReader(string(sealed))), k.identity)
	if err == nil {
		secret, err = io.ReadAll(r)
	}
	if err != nil {
		return "", fault.Permanentf("Every command and worker needs the key that sealed the cluster: set the same SLIPWAY_KEY for all.",
			"key %s cannot open a sealed secret: %w", k.Fingerprint(), err)
	}
	k.remember(string(secret))
	return string(secret), nil
}

// minRedacted keeps a short secret from blanking ordinary words.
const minRedacted = 12

// remember keeps the secrets of one line, which are those that programs echo.
func (k *Key) remember(secret string) {
	if len(secret) >= minRedacted && !strings.Contains(secret, "\n") {
		k.seen.Store(secret, struct{}{})
	}
}

// Redact masks the tokens that this key has sealed or opened.
func (k *Key) Redact(text string) string {
	var secrets []string
	for secret := range k.seen.Range {
		secrets = append(secrets, secret.(string))
	}
	// Longest first: masking a part of another secret would leave the rest of that one readable.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}

// Opener opens several secrets with one check at the end.
type Opener struct {
	Key *Key
	// Err is the first failure.
	Err error
}

// Open returns the secret, or nothing after a failure.
func (o *Opener) Open(sealed Sealed) (secret string) {
	if o.Err == nil {
		secret, o.Err = o.Key.Open(sealed)
	}
	return secret
}

// Identity is the key itself, as ParseKey reads it.
func (k *Key) Identity() string { return fmt.Sprint(k.identity) }
