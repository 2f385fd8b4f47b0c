package machine_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSystemd(t *testing.T) {
	node := newWorld(t).boot()
	const file = "/etc/systemd/system/job.service"
	unit := func(word string) string {
		return "[Service]\nEnvironment=\"WORD=" + word + "\"\nExecStart=/bin/sh -c \"echo ${WORD}; exit 1\"\nRestart=always\nRestartSec=1\n" +
			"[Install]\nWantedBy=multi-user.target\n"
	}
	node.fails("not found", "systemctl start job")
	node.write(file, "[Service]\nExecStrat=/bin/sh\n")
	node.fails("unknown key ExecStrat", "systemctl start job")

	node.write(file, unit("one"))
	node.run("systemctl enable --now job")
	node.logs("job", "status=1\none")

	node.write(file, unit("two"))
	node.run("systemctl restart job; sleep 5")
	require.NotContains(t, node.run("journalctl -u job"), "two", "a loaded unit ignores its file")
	node.run("systemctl daemon-reload; systemctl restart job")
	node.logs("job", "two")

	node.reboot().login("root").logs("job", "two")
}

const steadyUnit = "[Service]\nExecStart=/bin/sleep 100000\nRestart=always\n[Install]\nWantedBy=multi-user.target\n"

func TestADropInChangesARunningServiceAtDaemonReload(t *testing.T) {
	w := newWorld(t)
	node := w.boot()
	node.write("/etc/systemd/system/job.service", "[Service]\nExecStart=/bin/sh -c \"echo ran >>/root/runs; cat /root/end\"\nRestart=always\n")
	node.run("mkfifo /root/end; systemctl start job")
	runs := func(want string) {
		w.eventually(func() bool { text, _ := node.ReadFile("/root/runs"); return string(text) == want })
	}
	node.write("/etc/systemd/system/job.service.d/10-early.conf", "[Service]\nRestart=always\n")
	node.write("/run/systemd/system/job.service.d/20-late.conf", "[Service]\nRestart=no\n")
	node.run("echo >/root/end")
	runs("ran\nran\n")

	node.run("systemctl daemon-reload; systemctl is-active job; echo >/root/end")
	w.eventually(func() bool { state, _ := node.try("systemctl is-active job"); return state == "inactive" })
	runs("ran\nran\n")
}

func TestStopDisableAndMask(t *testing.T) {
	node := newWorld(t).boot()
	state := func(commands string) string {
		return node.run(commands + "; echo $(systemctl is-enabled job) $(systemctl is-active job)")
	}
	for _, verb := range []string{"stop", "disable", "restart"} {
		node.fails("job.service", "systemctl "+verb+" job")
	}
	node.write("/usr/lib/systemd/system/job.service", steadyUnit)
	require.Equal(t, "enabled active", state("systemctl enable --now job"))
	require.Equal(t, "enabled inactive", state("systemctl stop job"))
	require.Equal(t, "disabled active", state("systemctl restart job; systemctl disable job"))
	require.Equal(t, "masked active", state("systemctl mask job; systemctl restart job 2>/dev/null || :"))
	require.Equal(t, "masked inactive", state("systemctl stop job"))
	node.fails("is masked", "systemctl start job")
	require.Equal(t, "disabled inactive", state("systemctl unmask job; systemctl enable --now job; systemctl disable --now job"))
	node = node.reboot().login("root")
	require.Equal(t, "disabled inactive", state(":"))

	node.write("/etc/systemd/system/own.service", steadyUnit)
	node.fails("already exists", "systemctl mask own")
}

func TestATimerRunsItsServiceAgainAndAgain(t *testing.T) {
	w := newWorld(t)
	node := w.boot()
	const timer = "/etc/systemd/system/job.timer"
	runs := func() int { text, _ := node.ReadFile("/run/runs"); return len(text) }
	node.write(timer, "[Timer]\nOnUnitActiveSec=2\n[Install]\nWantedBy=timers.target\n")
	node.fails("not loaded", "systemctl start job.timer")
	node.write("/root/job", "echo >>/run/runs; echo worked; test ! -e /root/broken")
	node.write("/etc/systemd/system/job.service", "[Service]\nType=oneshot\nExecStart=/bin/bash /root/job\n")
	node.run("systemctl enable --now job.timer; sleep 10")
	require.Zero(t, runs(), "OnUnitActiveSec alone never starts a service")

	node.write(timer, "[Timer]\nOnActiveSec=1\nOnUnitActiveSec=2s\n[Install]\nWantedBy=timers.target\n")
	node.run("systemctl daemon-reload; systemctl restart job.timer")
	w.eventually(func() bool { return runs() > 2 })
	node = node.reboot().login("root")
	node.logs("job", "worked")

	node.run("systemctl disable --now job.timer; systemctl stop job; rm /var/run/runs; systemctl start job; systemctl start job; sleep 10")
	require.Equal(t, 2, runs())
	node.fails("job for job.service failed", "touch /root/broken; systemctl start job")
	require.False(t, node.reboot().login("root").has("/run/runs"))
}
