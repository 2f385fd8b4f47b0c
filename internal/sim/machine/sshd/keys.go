package sshd

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

// HostKeyFile holds the private host key. The public one is beside it, in a file ending in .pub.
const HostKeyFile = "/etc/ssh/ssh_host_ed25519_key"

func home(user string) string {
	if user == vfs.Root {
		return "/root"
	}
	return "/home/" + user
}

func authorizedKeysFile(user string) string { return home(user) + "/.ssh/authorized_keys" }

// Authorize lets a user log in with these keys and no others, and makes their home.
func Authorize(files vfs.View, user string, keys []string) error {
	file := authorizedKeysFile(user)
	return errors.Join(
		files.MkdirAll(path.Dir(file), 0o700),
		files.Install(file, []byte(strings.Join(keys, "\n")+"\n"), 0o600),
		files.Chown(home(user), user), files.Chown(path.Dir(file), user), files.Chown(file, user),
	)
}

func checkAuthorized(files vfs.View, user string, offered ssh.PublicKey) error {
	rest, err := files.ReadFile(authorizedKeysFile(user))
	for err == nil {
		var key ssh.PublicKey
		if key, _, _, rest, err = ssh.ParseAuthorizedKey(rest); err == nil && bytes.Equal(key.Marshal(), offered.Marshal()) {
			return nil
		}
	}
	return err
}

// EnsureHostKey generates a host key if the system has none.
func EnsureHostKey(files vfs.View) error {
	if files.Exists(HostKeyFile) {
		return nil
	}
	key := newKey()
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return err
	}
	return errors.Join(
		files.Install(HostKeyFile, pem.EncodeToMemory(block), 0o600),
		files.Install(HostKeyFile+".pub", ssh.MarshalAuthorizedKey(signer(key).PublicKey()), 0o644),
	)
}

func readHostKey(files vfs.View) (ssh.Signer, error) {
	text, err := files.ReadFile(HostKeyFile)
	if err != nil {
		return nil, err
	}
	if info, err := files.Stat(HostKeyFile); err == nil && info.Mode()&0o077 != 0 {
		return nil, fmt.Errorf("permissions %#o for %s are too open", info.Mode().Perm(), HostKeyFile)
	}
	key, err := ssh.ParsePrivateKey(text)
	// OpenSSH, unlike Go, needs the final newline.
	if err != nil || !bytes.HasSuffix(text, []byte("\n")) {
		return nil, fmt.Errorf("unable to load host key %s: invalid format", HostKeyFile)
	}
	if text, err := files.ReadFile(HostKeyFile + ".pub"); err == nil {
		public, _, _, _, err := ssh.ParseAuthorizedKey(text)
		if err == nil && !bytes.Equal(public.Marshal(), key.PublicKey().Marshal()) {
			return nil, fmt.Errorf("public key for %s does not match private key", HostKeyFile)
		}
	}
	return key, nil
}

func newKey() ed25519.PrivateKey {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed)
	return ed25519.NewKeyFromSeed(seed)
}

func signer(key ed25519.PrivateKey) ssh.Signer {
	s, _ := ssh.NewSignerFromKey(key) // fails only for a type of key that SSH lacks
	return s
}

func strangerKey() ssh.Signer { return signer(newKey()) }
