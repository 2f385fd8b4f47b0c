package kubernetes

import (
	"bytes"
	"compress/gzip"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
)

// A snapshot's file is a length, that many sealed bytes, and padding to whole pages. As in etcd's,
// the SHA-256 of all that follows, and is known to be there by the file's size.
const (
	snapshotPage   = 512
	snapshotHeader = 8
)

// A backup is what a snapshot holds.
type backup struct {
	// Cluster tells apart clusters that have one token.
	Cluster string
	// Version is that of the server that took it.
	Version  string
	Revision int
	Objects  []json.RawMessage
}

// Snapshot returns what a running k3s server writes for k3s etcd-snapshot save.
func (n *Node) Snapshot() ([]byte, error) {
	c := n.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case !n.isServing() || !slices.Contains(c.etcd.voters, n):
		return nil, ErrNoServer
	case c.config.SQLite:
		return nil, errors.New("etcd datastore disabled")
	case !c.etcd.hasQuorum():
		return nil, errNoQuorum
	}
	saved := backup{Cluster: c.id, Version: n.apiVersion, Revision: c.store.revision()}
	for _, k := range kinds {
		for _, object := range c.store.list(k) {
			text, err := json.Marshal(object)
			if err != nil {
				return nil, err
			}
			saved.Objects = append(saved.Objects, text)
		}
	}
	return saved.seal(c.serverSecret)
}

func (b backup) seal(secret string) ([]byte, error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(packer).Encode(b), packer.Close()); err != nil {
		return nil, err
	}
	sealed := snapshotCipher(secret).Seal(nil, nil, packed.Bytes(), nil)
	file := append(binary.BigEndian.AppendUint64(nil, uint64(len(sealed))), sealed...)
	file = append(file, make([]byte, snapshotPage-len(file)%snapshotPage)...)
	hash := sha256.Sum256(file)
	return append(file, hash[:]...), nil
}

func openSnapshot(file []byte, secret string) (b backup, err error) {
	if len(file) < snapshotPage || len(file)%snapshotPage != sha256.Size {
		return b, errors.New("snapshot missing hash but --skip-hash-check=false")
	}
	pages, hash := file[:len(file)-sha256.Size], file[len(file)-sha256.Size:]
	if sha256.Sum256(pages) != [sha256.Size]byte(hash) {
		return b, errors.New("the snapshot does not have the sha256 that it ends in")
	}
	size, rest := binary.BigEndian.Uint64(pages), pages[snapshotHeader:]
	if size > uint64(len(rest)) {
		return b, errors.New("invalid database")
	}
	packed, err := snapshotCipher(secret).Open(nil, nil, rest[:size], nil)
	if err != nil {
		return b, errors.New("bootstrap data already found and encrypted with different token")
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		err = json.NewDecoder(unpacker).Decode(&b)
	}
	return b, err
}

func snapshotCipher(secret string) cipher.AEAD {
	key := sha256.Sum256([]byte(secret))
	// These fail only for a key of the wrong size, or a cipher other than AES.
	block, _ := aes.NewCipher(key[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
