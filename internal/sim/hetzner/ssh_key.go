package hetzner

import (
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"golang.org/x/crypto/ssh"
)

type sshKey struct {
	record
	publicKey   string
	fingerprint string
}

func (*sshKey) kind() string { return "ssh_key" }

func (k *sshKey) wire() any {
	return schema.SSHKey{ID: k.id, Name: k.name, Labels: k.labels, Created: k.created, PublicKey: k.publicKey, Fingerprint: k.fingerprint}
}

func createSSHKey(c *call, request schema.SSHKeyCreateRequest) (reply, error) {
	parsed, _, _, _, err := ssh.ParseAuthorizedKey([]byte(request.PublicKey))
	c.require(err == nil, "public_key", "is not an SSH public key")
	r, err := newRecord[*sshKey](c, request.Name, request.Labels)
	if err != nil {
		return reply{}, err
	}
	k := &sshKey{record: r, publicKey: strings.TrimSpace(request.PublicKey), fingerprint: ssh.FingerprintLegacyMD5(parsed)}
	if slices.ContainsFunc(held[*sshKey](c.project), func(other *sshKey) bool { return other.fingerprint == k.fingerprint }) {
		return reply{}, notUnique(k.kind(), "public_key")
	}
	c.add(k)
	return created(envelope{"ssh_key": k.wire()})
}

// publicKeys returns the authorized_keys lines of a project's keys.
func (p *project) publicKeys(refs []schema.IDOrName) (lines []string, _ error) {
	for _, ref := range refs {
		k, err := byReference[*sshKey](p, ref)
		if err != nil {
			return nil, err
		}
		lines = append(lines, k.publicKey)
	}
	return lines, nil
}
