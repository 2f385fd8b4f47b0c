package machine_test

import (
	"context"
	"io"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/machine"
)

func TestOnlyAuthorizedKeysLogIn(t *testing.T) {
	node := newWorld(t).boot()
	_, err := node.dial("root", otherKey)
	require.ErrorContains(t, err, "unable to authenticate")
	_, err = node.dial("core", loginKey)
	require.ErrorContains(t, err, "unable to authenticate")
}

func TestHostKeyChangesOnlyOnReload(t *testing.T) {
	const file = "/etc/ssh/ssh_host_ed25519_key"
	node := newWorld(t).boot()
	node.write(file, otherKey.private)
	require.Equal(t, hostKey.public, node.login("root").shown)
	node.fails("does not match", "systemctl try-reload-or-restart ssh")

	node.write(file+".pub", otherKey.public)
	node.run("systemctl try-reload-or-restart ssh")
	require.Equal(t, otherKey.public, node.login("root").shown)

	node.run("systemctl restart ssh")
	node.fails("failed", "chmod 644 %s; systemctl restart ssh", file)
	node.logs("ssh", "too open")
}

func TestAConnectionHasTenSessionsAndAnyNumberOfTunnels(t *testing.T) {
	node := newWorld(t).boot()
	for range 10 {
		_, err := node.client.NewSession()
		require.NoError(t, err)
	}
	_, err := node.client.NewSession()
	require.ErrorContains(t, err, "open failed")

	for range 11 {
		tunnel, err := node.client.Dial("tcp", "localhost:22")
		require.NoError(t, err)
		greeting, err := io.ReadAll(io.LimitReader(tunnel, 7))
		require.NoError(t, err)
		require.Equal(t, "SSH-2.0", string(greeting))
	}
	_, err = node.client.Dial("tcp", "127.0.0.1:6443")
	require.ErrorContains(t, err, "refused")
	_, _, err = node.client.SendRequest("keepalive@openssh.com", true, nil)
	require.NoError(t, err)
}

func TestAJobOutlivesItsConnectionAndHoldsItsLock(t *testing.T) {
	const job = "flock /run/job.lock bash -s"
	w := newWorld(t)
	node := w.boot()
	w.addFault("drops-ssh:program=sync,times=1")
	held, release := w.hold("sleep")
	_, err := node.exec(job, "sync; sleep 1; echo first >>/root/order")
	require.Error(t, err)
	<-held

	time.AfterFunc(20*time.Millisecond, release)
	order, err := node.login("root").exec(job, "echo second >>/root/order; cat /root/order")
	require.NoError(t, err)
	require.Equal(t, "first\nsecond", order)
}

func TestAJobDiesWithThePower(t *testing.T) {
	w := newWorld(t)
	node := w.boot()
	held, _ := w.hold("sleep")
	ended := make(chan error)
	go func() {
		_, err := node.try("touch /root/before /run/before; sleep 1 || true; touch /root/after")
		ended <- err
	}()
	<-held
	node.powerCycle().login("root").run("test -e /root/before; test ! -e /run/before; test ! -e /root/after")
	require.Error(t, <-ended)
}

func TestCommandLinesAreLoggedButBuiltinsAreNot(t *testing.T) {
	w := newWorld(t)
	w.boot().run("printf %s hidden >f; touch shown")
	require.Contains(t, w.Commands(), machine.Command{Server: "node-1", Args: []string{"touch", "shown"}})
	for _, command := range w.Commands() {
		require.NotContains(t, command.String(), "hidden")
	}
}

func TestFaults(t *testing.T) {
	w := newWorld(t)
	w.addFault("never-boots:server=*-1,times=1")
	first := w.create(cloudConfig).powerOn()
	first.failsToBoot("fault")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := w.network.Dial(ctx, netip.AddrPortFrom(first.public, 22))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	node := first.powerCycle().login("root")

	w.addFault("program-fails:program=touch a,skip=1,times=1")
	require.Equal(t, "0 0 1 0", node.run(`for f in a ab a a; do touch $f 2>/dev/null && printf '0 ' || printf '1 '; done`))

	w.addFault("wrong-host-key:times=1")
	require.NotEqual(t, hostKey.public, node.login("root").shown)
	require.Equal(t, hostKey.public, node.login("root").shown)

	w.addFault("unit-fails:unit=ssh")
	node.fails("failed", "systemctl restart ssh")
	w.ClearFaults()
	node.run("systemctl restart ssh")

	w.addFault("misses-rescue")
	require.Equal(t, "node-2", w.bootRescue(cloudConfig).run("hostname"))
}

func TestBadFaultsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"explodes":              "unknown machine fault",
		"never-boots:colour=1":  "unknown key",
		"never-boots:times=x":   "invalid syntax",
		"never-boots:times=-1":  "negative",
		"never-boots:server=[":  "pattern",
		"program-fails":         "need a program",
		"never-boots:unit=sshd": "needs a unit",
	} {
		_, err := machine.ParseFault(text)
		require.ErrorContains(t, err, want, text)
	}
}
