// Package firstboot applies a server's user data to a new system, as cloud-init or Ignition would.
package firstboot

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/sim/machine/shell"
	"github.com/slipway/slipway/internal/sim/machine/sshd"
	"github.com/slipway/slipway/internal/sim/machine/strict"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

// Metadata is what the cloud tells a server about itself.
type Metadata struct {
	Hostname string
	SSHKeys  []string
	UserData string
}

// cloudConfig has the keys that are modelled.
type cloudConfig struct {
	SSHKeys struct {
		Private string `json:"ed25519_private"`
		Public  string `json:"ed25519_public"`
	} `json:"ssh_keys"`
	SSHAuthorizedKeys []string    `json:"ssh_authorized_keys"`
	SSHPasswordAuth   bool        `json:"ssh_pwauth"`
	DisableRoot       bool        `json:"disable_root"`
	ManageEtcHosts    hostsPolicy `json:"manage_etc_hosts"`
	WriteFiles        []cloudFile `json:"write_files"`
}

type cloudFile struct {
	Path        string `json:"path"`
	Content     string `json:"content"`
	Encoding    string `json:"encoding"`
	Permissions string `json:"permissions"`
}

// hostsPolicy is manage_etc_hosts, as JSON.
type hostsPolicy string

const (
	rewriteHosts hostsPolicy = "true"
	addOwnName   hostsPolicy = `"localhost"`
	leaveHosts   hostsPolicy = "false"
)

func (h *hostsPolicy) UnmarshalJSON(text []byte) error {
	*h = hostsPolicy(text)
	if !slices.Contains([]hostsPolicy{rewriteHosts, addOwnName, leaveHosts}, *h) {
		return fmt.Errorf("manage_etc_hosts: %s is not true, false or localhost", text)
	}
	return nil
}

// CloudInit is what cloud-init remembers of a system's first boot.
type CloudInit struct {
	hostname string
	hosts    hostsPolicy
	// unhandled is user data that is not meant for cloud-init, which only warns of it.
	unhandled bool
	err       error
}

// RunCloudInit sets a system up. Bad user data does not stop the boot: `cloud-init status` reports it.
// An unknown key is an error here, though only a warning to the real program.
func RunCloudInit(files vfs.View, metadata Metadata) *CloudInit {
	c := &CloudInit{hostname: metadata.Hostname}
	// Hetzner's images rewrite /etc/hosts at every boot unless they are told otherwise.
	config := cloudConfig{ManageEtcHosts: rewriteHosts}
	if strings.HasPrefix(metadata.UserData, "#cloud-config") {
		c.err = strict.Unmarshal([]byte(metadata.UserData), &config)
	} else {
		c.unhandled = metadata.UserData != ""
	}
	c.hosts = config.ManageEtcHosts
	c.err = errors.Join(c.err, config.apply(files, metadata))
	if c.hosts == addOwnName {
		c.err = errors.Join(c.err, c.writeHosts(files))
	}
	return c
}

func (c cloudConfig) apply(files vfs.View, metadata Metadata) error {
	err := files.Install("/etc/hostname", []byte(metadata.Hostname+"\n"), 0o644)
	for _, file := range c.WriteFiles {
		err = errors.Join(err, file.write(files))
	}
	if c.SSHKeys.Private != "" {
		err = errors.Join(err,
			files.Install(sshd.HostKeyFile, []byte(c.SSHKeys.Private), 0o600),
			files.Install(sshd.HostKeyFile+".pub", []byte(c.SSHKeys.Public), 0o644))
	}
	if c.DisableRoot {
		return err
	}
	return errors.Join(err, sshd.Authorize(files, vfs.Root, slices.Concat(metadata.SSHKeys, c.SSHAuthorizedKeys)))
}

func (f cloudFile) write(files vfs.View) error {
	mode, err := strconv.ParseUint(cmp.Or(f.Permissions, "644"), 8, 9)
	if err != nil {
		return fmt.Errorf("write_files: permissions of %s: %w", f.Path, err)
	}
	content := []byte(f.Content)
	switch f.Encoding {
	case "", "text/plain":
	case "b64", "base64":
		content, err = base64.StdEncoding.DecodeString(f.Content)
	default:
		err = shell.NotModelled("the encoding " + f.Encoding)
	}
	if err != nil {
		return fmt.Errorf("write_files: content of %s: %w", f.Path, err)
	}
	return files.Install(f.Path, content, fs.FileMode(mode))
}

// EveryBoot does what cloud-init repeats.
func (c *CloudInit) EveryBoot(files vfs.View) error {
	if c.hosts == rewriteHosts {
		return c.writeHosts(files)
	}
	return nil
}

func (c *CloudInit) writeHosts(files vfs.View) error {
	return files.Install("/etc/hosts", []byte("127.0.0.1 localhost\n127.0.1.1 "+c.hostname+"\n"), 0o644)
}

// Program is `cloud-init status`.
func (c *CloudInit) Program() shell.Program {
	return shell.Command("w,wait l,long", 1, func(_ context.Context, p *shell.Process, opts shell.Options) error {
		switch {
		case opts.Operands[0] != "status":
			return shell.NotModelled("cloud-init " + opts.Operands[0])
		case c.err != nil:
			return errors.Join(p.Printf("status: error\n"), c.err)
		case c.unhandled:
			return cmp.Or(p.Printf("status: done\n"), shell.Exit(2))
		}
		return p.Printf("status: done\n")
	})
}
