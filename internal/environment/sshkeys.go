package environment

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/adrg/xdg"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// SSHKeys returns the user's own key in a file, or with none named, those of the agent and the usual files.
// The agent's keys work until done is called.
func SSHKeys(path string) (keys []ssh.Signer, done func(), err error) {
	done = func() {}
	if path != "" {
		key, err := readSSHKey(path)
		if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
			return nil, done, fmt.Errorf("%s has a passphrase, so it goes through the agent: run ssh-add, and name no key", path)
		} else if err != nil {
			return nil, done, fmt.Errorf("%s: %w. Name the file of a private SSH key", path, err)
		}
		return []ssh.Signer{key}, done, nil
	}
	if conn, err := net.Dial("unix", get("SSH_AUTH_SOCK")); err == nil {
		keys, _ = agent.NewClient(conn).Signers()
		done = func() { _ = conn.Close() }
	}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		if key, err := readSSHKey(filepath.Join(xdg.Home, ".ssh", name)); err == nil {
			keys = append(keys, key)
		}
	}
	return keys, done, nil
}

func readSSHKey(path string) (ssh.Signer, error) {
	text, err := readText(path, 8*maxSecret)
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKey(text)
}
