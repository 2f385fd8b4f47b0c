package distro

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/machine/shell"
)

const (
	k3sSnapshotDir = "/var/lib/rancher/k3s/server/db/snapshots"
	restorePathKey = "cluster-reset-restore-path"
)

func (m *Machine) etcdSnapshot(_ context.Context, p *shell.Process, opts shell.Options) error {
	if strings.Join(opts.Operands, " ") != "etcd-snapshot save" {
		return shell.NotModelled("anything but etcd-snapshot save")
	}
	if err := p.NeedRoot(); err != nil {
		return err
	}
	settings, err := readK3sSettings(p.Files, serverOnly, nil)
	server := m.State.member.Load()
	switch {
	case server == nil:
		return kubernetes.ErrNoServer
	case err != nil:
		return err
	case settings.isOn("etcd-s3") || settings.isOn("etcd-snapshot-compress"):
		return shell.NotModelled("snapshots that k3s compresses or uploads")
	}
	snapshot, err := server.node.Snapshot()
	if err != nil {
		return err
	}
	dir := cmp.Or(opts.Value("dir"), settings.text("etcd-snapshot-dir"), k3sSnapshotDir)
	name := fmt.Sprintf("%s-%s-%d", cmp.Or(opts.Value("name"), "on-demand"), server.joined.Name, time.Now().Unix())
	if err := cmp.Or(p.Files.MkdirAll(dir, 0o700), p.Files.Install(path.Join(dir, name), snapshot, 0o600)); err != nil {
		return err
	}
	p.Logf("time=%q level=info msg=\"Snapshot %s saved.\"", time.Now().UTC().Format(time.RFC3339), name)
	return nil
}

// resetCluster restores a snapshot and ends, leaving the data of a cluster's only member.
func (k *k3sRun) resetCluster(ctx context.Context) error {
	restore, err := k.readRestore()
	if err != nil {
		return err
	}
	if err := shell.Sleep(ctx, k.World.Waits.ServiceRestart); err != nil {
		return err
	}
	node, err := k.World.Clusters.Restore(restore, k.node)
	if err != nil {
		return err
	}
	restored, files := newMember(node, k.node, k.World.Waits.ServiceRestart), k.process.Files
	k.State.member.Store(restored)
	err = errors.Join(files.RemoveAll(k3sEtcdDir), files.Install(k3sEtcdName, nil, 0o600))
	for name, content := range k.World.secretsOf(restored) {
		err = errors.Join(err, files.Install(name, content, 0o600))
	}
	k.process.Logf("Managed etcd cluster membership has been reset, restart without --cluster-reset flag now")
	return err
}

func (k *k3sRun) readRestore() (restore kubernetes.RestoreConfig, err error) {
	s := k.settings
	switch {
	case !s.isOn("cluster-reset"):
		return restore, errors.New("invalid flag use; --cluster-reset required with --" + restorePathKey)
	case s.text("server") != "":
		return restore, errors.New("cannot perform cluster-reset while server URL is set")
	case s.text(restorePathKey) == "" || s.isOn("etcd-s3") || strings.HasSuffix(s.text(restorePathKey), ".zip"):
		return restore, shell.NotModelled("any reset but that from a local, uncompressed snapshot")
	case s.text("token") == "":
		return restore, errors.New("please pass --token to complete the restoration")
	}
	restore = kubernetes.RestoreConfig{Token: s.text("token"), Shared: s.shared()}
	// k3s has moved to its data folder by now.
	files := k.process.Files
	files.Dir = k3sServerDir
	if restore.Snapshot, err = files.ReadFile(s.text(restorePathKey)); err != nil {
		return restore, fmt.Errorf("etcd: snapshot path does not exist, or is no file: %w", err)
	}
	return restore, nil
}
