package machine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestScripts(t *testing.T) {
	node := newWorld(t).boot()
	for _, c := range []struct{ script, want string }{
		{`printf 'a\nb\nc\n' | tail -n 2`, "b\nc"},
		{`printf 'a+\nb\n' >f; grep 'a+$' f; grep -qx c f || echo none`, "a+\nnone"},
		{`printf '1 x\n2 y\n' >f; sed -i '/ x$/d' f; cat f`, "2 y"},
		{`printf '1 a\n2 api\n' >f; sed -i 's/^.* \(api\)$/3 \1 $1/' f; cat f`, "1 a\n3 api $1"},
		{`echo a.a.a | sed -E 's|(a)\.|&/|' | sed 's/a/b/g'`, "b./b.b"},
		{`printf '1 a\n2 api\n' >f; grep -v ' api$' f >g; echo 3 api | tee -a g >/dev/null; mv g f; cat f`, "1 a\n3 api"},
		{`printf abc | sha256sum`, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  -"},
		{`echo a >f; sha256sum f >sum; sha256sum -c - <sum`, "f: OK"},
		{`mkfifo pipe; cat <pipe >copy & echo hi | tee pipe >/dev/null; wait $!; cat copy`, "hi"},
		{`mkdir -p d/e; echo x >d/e/f; ln -s d/e link; mv link/f link/g; cat d/e/g; rm -rf d; test ! -e link`, "x"},
		{`printf '#!/bin/sh\necho "$1"\n' >s; install -D -m 755 s /opt/x/s; /opt/x/s hello`, "hello"},
		{`command -v iptables; command -v go || echo no`, "/usr/sbin/iptables\nno"},
		{`hostname; ip -o -4 addr show to 10.0.0.9`, "node-1"},
		{`printf abcdef >f; head -c -2 f; tail -c 3 f; printf '1\n2\n3\n' | head -n -1 | tail -n +2`, "abcddef2"},
		{`printf 'ab\n' | od -An -tx1 | tr -d ' \n'; printf %048d 0 | od -An -tx1 | tail -n 1`, "61620a*"},
		{`printf abc >f; chmod 600 f; cp f copy2; ln -f copy2 hard; echo >>hard; stat -c '%s %a %n' f copy2`, "3 600 f\n4 600 copy2"},
		{`echo '<K>a</K><K>b</K>' | grep -o '<K>[^<]*' | sort -r`, "<K>b\n<K>a"},
		{`date -u +%Y%m%dT%H%M%SZ | grep -Eo '^2[0-9]{7}T[0-9]{6}Z$' | tail -c 2`, "Z"},
		{`false & wait $! || echo "$?"`, "1"},
		{`modprobe br_netfilter; sysctl -w net.bridge.bridge-nf-call-iptables=1`, "net.bridge.bridge-nf-call-iptables = 1"},
		{`rm /usr/sbin/iptables; apt-get update; apt-get install -y iptables; command -v iptables`, "/usr/sbin/iptables"},
	} {
		require.Equal(t, c.want, node.run(c.script), c.script)
	}
}

func TestScriptsThatFail(t *testing.T) {
	node := newWorld(t).boot()
	for script, want := range map[string]string{
		`wget x`:                             "wget: command not found",
		`mkdir --parents x`:                  "unknown option --parents",
		`echo x >/no/such/file`:              "no such file",
		`touch plain; ./plain`:               "permission denied",
		`echo x >f; chmod +x f; ./f`:         "exec format error",
		`cat`:                                "swallow the rest of the script",
		`cat <(echo x)`:                      "does not model process substitution",
		`source /etc/hosts`:                  "does not model",
		`curl -fsSL https://example.invalid`: "reaches only the mirror",
		`echo x | xz -dc`:                    "xz:",
		`sysctl -w net.bridge.bridge-nf-call-iptables=1`:  "no such file",
		`echo a >f; sha256sum f >s; : >f; sha256sum -c s`: "did NOT match",
		`echo x | dd of=/dev/sda`:                         "busy",
		`echo a | sed y/a/b/`:                             "does not model",
		`stty size`:                                       "Inappropriate ioctl",
		`date +%j`:                                        "does not model",
		`touch a; ln -f a b; mv a b`:                      "the same file",
		`mount /dev/sda1 /opt`:                            "does not model",
		`if true; then`:                                   "bash:",
	} {
		node.fails(want, script)
	}
}

func TestTheRealFileSystemIsOutOfReach(t *testing.T) {
	node := newWorld(t).boot()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "real"), nil, 0o700))

	node.run(`test ! -e %[1]s/real; ! command -v %[1]s/real || exit 1; mkdir -p %[1]s; cd %[1]s; touch new; test "$(echo *)" = new`, dir)
	require.NoFileExists(t, filepath.Join(dir, "new"))

	node.run(`test -z "${TMPDIR-}"; echo x >/tmp/sh-interp-fifo`)
	require.True(t, node.has("/tmp/sh-interp-fifo"))
}

func TestUmaskBelongsToItsSubshell(t *testing.T) {
	node := newWorld(t).boot()
	node.run(`(umask 077 && : >/root/secret && mkdir /root/dir); : >/root/open`)
	for file, want := range map[string]os.FileMode{"/root/secret": 0o600, "/root/dir": 0o700, "/root/open": 0o644} {
		info, err := node.Stat(file)
		require.NoError(t, err)
		require.Equal(t, want, info.Mode().Perm(), file)
	}
}

func TestTarStripsFolders(t *testing.T) {
	node := newWorld(t).boot()
	node.download("kubeadm", "etcd", "etcd.tgz")
	require.Equal(t, "/opt/etcd /opt/etcdctl /opt/etcdutl", node.run("tar -xzf etcd.tgz -C /opt --strip-components=1; echo /opt/*"))
	node.fails("Not found in archive", "tar -xzf etcd.tgz --strip-components=1 etcdctl")
}

func TestCurlUsesTheObjectStorage(t *testing.T) {
	w := newWorld(t)
	node, s := w.boot(), w.storage
	node.write("/root/s3", fmt.Sprintf("# keys\nuser = \"%s\\:%s\"\naws-sigv4 = \"aws:amz:%s:s3\"\n", s.AccessKey, s.SecretKey, s.Region))
	const curl = "curl -fsS -K s3 -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "
	bucket := s.Endpoint + "/" + s.Bucket

	require.Equal(t, "hi", node.run("echo hi >f; "+curl+"-T f %[1]s/a/; "+curl+"-o back %[1]s/a/f; cat back", bucket))
	require.Contains(t, node.run(curl+"'%s?list-type=2&prefix=a%%2F'", bucket), "<Key>a/f</Key>")
	node.fails("403", curl+"'%s?prefix=a&list-type=2'", bucket)
	node.fails("403", curl+"'%s?list-type=2&prefix=a/'", bucket)
	node.fails("400", "curl -fsS -K s3 %s/a/f", bucket)
	node.fails("411", "echo hi | "+curl+"-T - %s/b", bucket)
	node.run(curl+"-X DELETE %s/a/f", bucket)
	require.Empty(t, s.Keys())
}
