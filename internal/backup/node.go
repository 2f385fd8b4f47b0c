package backup

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/script"
	"github.com/slipway/slipway/internal/spec"
)

const (
	dir        = "/var/lib/slipway/backups"
	program    = "/usr/local/sbin/slipway-backup"
	curlConfig = "/etc/slipway/s3.curl"
	lock       = "/run/slipway-backup.lock"
	unit       = "slipway-backup"
	// Staged is where a snapshot waits to be restored, out of the reach of pruning.
	Staged = "/var/lib/slipway/restore.db"
	// ExitDamaged is Stage's exit status for a snapshot that is not whole.
	ExitDamaged = 166
	// ExitNotCopied is Take's for a snapshot that is on the node, but not in the bucket.
	ExitNotCopied = 167
)

const service = `[Unit]
Description=Take a snapshot of etcd

[Service]
Type=oneshot
ExecStart=/usr/bin/flock ` + lock + ` ` + program + ` ` + string(Scheduled) + `
TimeoutStartSec=3600
`

// The first run comes soon after each boot, or a node that reboots more often than the interval would take none.
const timer = `[Unit]
Description=Take snapshots of etcd

[Timer]
OnActiveSec=%d
OnUnitActiveSec=%d
AccuracySec=1

[Install]
WantedBy=timers.target
`

// s3Curl keeps the keys off the command line. TLS guards the payload, and a snapshot ends in its own hash.
var s3Curl = strings.TrimSuffix(script.Curl, "%s") + "-K " + curlConfig + " -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "

// Install has a control plane take snapshots by itself. snapshot is the distribution's way to take one, and bucket may be nil.
func Install(settings spec.Backups, node string, snapshot script.Script, bucket *Bucket) script.Script {
	every := time.Duration(settings.Every)
	steps := []script.Script{"#!/bin/bash\nset -euo pipefail\numask 077\n", take(node, snapshot), pruneFiles(settings.Keep)}
	credentials := script.Command("rm", "-f", curlConfig)
	if bucket != nil {
		steps, credentials = append(steps, bucket.upload(), bucket.prune()), script.Write(bucket.curlConfig())
	}
	return script.Join(
		credentials,
		script.Write(
			script.File{Path: program, Mode: 0o700, Content: string(script.Join(append(steps, `echo "$name"`+"\n")...))},
			script.File{Path: "/etc/systemd/system/" + unit + ".service", Mode: 0o644, Content: service},
			script.File{Path: "/etc/systemd/system/" + unit + ".timer", Mode: 0o644, Content: fmt.Sprintf(timer, min(every, 10*time.Minute)/time.Second, every/time.Second)}),
		script.Command("systemctl", "daemon-reload"),
		script.Command("systemctl", "enable", unit+".timer"),
		script.Command("systemctl", "restart", unit+".timer"))
}

func take(node string, snapshot script.Script) script.Script {
	return script.Join(
		"reason=$1\n",
		script.Shell(`name=$(date -u +%%Y%%m%%d-%%H%%M%%S)-%s-$reason`, node),
		script.Shell(`draft=%[1]s/draft file=%[1]s/$name%[2]s`, dir, suffix),
		script.Command("mkdir", "-p", dir),
		"{\n", snapshot, "} >&2\n",
		"sync\n"+`mv -f "$draft" "$file"`+"\n")
}

// pruneFiles leaves $oldest at the oldest that stays, once there are as many as are kept.
func pruneFiles(keep int) script.Script {
	return script.Join(
		script.Shell(`set -- %s/*-"$reason"%s`, dir, suffix),
		script.Shell(`while [ "$#" -gt %s ]; do rm -f "$1"; shift; done`, strconv.Itoa(keep)),
		script.Shell(`if [ "$#" -eq %s ]; then oldest=${1##*/}; else oldest=; fi`, strconv.Itoa(keep)))
}

// upload tries again after a server's error, which S3 gives now and then. The next backup may be hours away.
func (b *Bucket) upload() script.Script {
	return script.Shell(s3Curl+`--retry 3 -T "$file" %s"$name"%s >&2 || exit %s`, b.objectURL(b.snapshots()), suffix, strconv.Itoa(ExitNotCopied))
}

// prune goes by age and not by node, so that it also takes what replaced control planes have left.
// An upload that has failed for long must not end in an empty bucket, so the newest of the old ones stays too.
func (b *Bucket) prune() script.Script {
	return script.Join(
		script.Shell(`listing=$(`+s3Curl+`%s)`, b.listURL(b.snapshots())),
		"previous=\n",
		script.Shell(`for old in $(grep -Eo "[0-9]{8}-[0-9]{6}-[a-z0-9-]+-$reason[.]db" <<<"$listing" || true); do`),
		`[[ $old < $oldest ]] || break`+"\n",
		script.Shell(`[ -z "$previous" ] || `+s3Curl+`-X DELETE %s"$previous" >&2`, b.objectURL(b.snapshots())),
		"previous=$old\ndone\n")
}

func (b *Bucket) curlConfig() script.File {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace
	content := fmt.Sprintf("user = \"%s:%s\"\naws-sigv4 = \"aws:amz:%s:s3\"\n", quote(b.accessKey), quote(b.secretKey), b.Region)
	return script.File{Path: curlConfig, Mode: 0o600, Content: content}
}

// Take takes a snapshot now.
func Take(reason Reason) script.Script { return script.Command("flock", lock, program, string(reason)) }

// List prints a control plane's snapshots, for ParseListing.
func List() script.Script {
	return script.Shell(`for file in %s/*%s; do if [ -e "$file" ]; then stat -c '%%s %%n' "$file"; fi; done`, dir, suffix)
}

// Stage puts a backup at Staged: the node's own file, or else the bucket's. It checks the hash that ends a snapshot.
func Stage(name string, bucket *Bucket) script.Script {
	own := dir + "/" + name + suffix
	var credentials script.Script
	fetch := script.Command("cat", own)
	if bucket != nil {
		credentials = script.Write(bucket.curlConfig())
		fetch = script.Shell("if [ -e %[1]s ]; then cat %[1]s; else "+s3Curl+"%[2]s; fi", own, bucket.objectURL(bucket.snapshots()+name+suffix))
	}
	return script.Join(
		credentials, "umask 077\n{\n", fetch, script.Shell("} >%s", Staged),
		script.Shell(`sum=$(head -c -32 %s | sha256sum)`, Staged),
		script.Shell(`stated=$(tail -c 32 %s | od -An -v -tx1 | tr -d ' \n')`, Staged),
		script.Shell(`[ "${sum%%%% *}" = "$stated" ] || exit %s`, strconv.Itoa(ExitDamaged)))
}
