// Package handover packs a cluster's record so that another engine can open it.
package handover

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/secret"
	"github.com/slipway/slipway/internal/state"
)

const (
	// NodePath is where each control plane keeps a copy.
	NodePath = "/var/lib/slipway/record"
	// maxSize is far above the export of the largest cluster.
	maxSize = 8 << 20
	// maxWorkFactor bounds scrypt's memory at 1 GiB. Exports are written with a quarter of that.
	maxWorkFactor = 20
)

// parcel is a record with a key of its own. The engine's key, which opens its other clusters too, never leaves it.
type parcel struct {
	Version int             `json:"version"`
	Key     string          `json:"key"`
	Record  json.RawMessage `json:"record"`
}

// pack leaves out the settings, which hold the Hetzner token. Whoever takes the cluster over brings their own.
func pack(key *secret.Key, r state.Record) ([]byte, error) {
	r.Cluster.Settings = state.Settings{}
	own, err := secret.NewKey()
	if err != nil {
		return nil, err
	}
	if r, err = secret.Reseal(r, key, own); err != nil {
		return nil, err
	}
	record, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	return json.Marshal(parcel{state.FormatVersion, own.Identity(), record})
}

func unpack(key *secret.Key, text []byte) (r state.Record, err error) {
	var p parcel
	if json.Unmarshal(text, &p) != nil || p.Version < 1 {
		return r, errors.New("it holds no cluster's record")
	}
	if p.Version > state.FormatVersion {
		return r, fault.Permanentf("Upgrade slipway.", "its format is version %d, and this slipway reads up to %d", p.Version, state.FormatVersion)
	}
	own, err := secret.ParseKey(p.Key)
	if err == nil {
		err = json.Unmarshal(p.Record, &r)
	}
	if err != nil || r.Cluster.ID == "" {
		return r, errors.New("the record in it is damaged")
	}
	return secret.Reseal(r, own, key)
}

// Export returns a record as text, encrypted with a passphrase.
func Export(key *secret.Key, r state.Record, passphrase string) ([]byte, error) {
	text, err := pack(key, r)
	if err != nil {
		return nil, err
	}
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	armoured := armor.NewWriter(&file)
	encrypted, err := age.Encrypt(armoured, recipient)
	if err != nil {
		return nil, err
	}
	_, err = encrypted.Write(text)
	err = errors.Join(err, encrypted.Close(), armoured.Close())
	return file.Bytes(), err
}

// lineBreak takes in the spaces that a terminal or a mail adds to pasted text.
var lineBreak = regexp.MustCompile(`\s*[\r\n]\s*`)

// Import opens an export, and seals its record with the key.
func Import(key *secret.Key, file io.Reader, passphrase string) (state.Record, error) {
	identity, err := age.NewScryptIdentity(passphrase)
	if err != nil {
		return state.Record{}, err
	}
	identity.SetMaxWorkFactor(maxWorkFactor)
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxSize), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return state.Record{}, err
	}
	decrypted, err := age.Decrypt(armor.NewReader(bytes.NewReader(lineBreak.ReplaceAll(text, []byte("\n")))), identity)
	if err == nil {
		text, err = io.ReadAll(decrypted)
	}
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return state.Record{}, errors.New("the passphrase is not the one that it was encrypted with")
	} else if err != nil {
		return state.Record{}, fmt.Errorf("it is not a whole file from `slipway state export`: %w", err)
	}
	return unpack(key, text)
}

// WriteToNode puts a copy at NodePath. It is as good as clear: a control plane holds the same secrets anyway.
func WriteToNode(key *secret.Key, r state.Record) (script.Script, error) {
	text, err := pack(key, r)
	content := base64.StdEncoding.EncodeToString(text) + "\n"
	return script.Join(script.Write(script.File{Path: NodePath, Mode: 0o600, Content: content}), script.Command("sync")), err
}

// ReadFromNode prints a control plane's copy, or nothing if it has none.
func ReadFromNode() script.Script {
	return script.Shell("if [ -e %[1]s ]; then cat %[1]s; fi", NodePath)
}

// FromNode opens a control plane's copy of the cluster with this ID, and gives it these settings.
func FromNode(key *secret.Key, text, id string, settings state.Settings) (state.Record, error) {
	if text == "" {
		return state.Record{}, errors.New("it has no copy of the record")
	}
	packed, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil {
		return state.Record{}, errors.New("its copy of the record is damaged")
	}
	r, err := unpack(key, packed)
	if err == nil && r.Cluster.ID != id {
		err = errors.New("its copy of the record is another cluster's")
	}
	r.Cluster.Settings = settings
	return r, err
}
