package machine_test

import (
	"bufio"
	"bytes"
	"io"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/sim/hetzner"
)

func (l *login) session() *ssh.Session {
	session, err := l.client.NewSession()
	require.NoError(l.w.t, err)
	l.w.t.Cleanup(func() { _ = session.Close() })
	return session
}

func exitStatus(t *testing.T, err error) int {
	if err == nil {
		return 0
	}
	var exit *ssh.ExitError
	require.ErrorAs(t, err, &exit)
	return exit.ExitStatus()
}

func TestShellWithoutATerminal(t *testing.T) {
	node := newWorld(t).boot()
	for _, c := range []struct {
		input, output string
		status        int
	}{
		{"x=1\nif true; then\necho $x \\\n2\nfi\nhostname", "1 2\nnode-1\n", 0},
		{"cat <<END\ntext\nEND\nwget\n", "text\n", 127},
		{"false\necho $?\nexit 7\necho never\n", "1\n", 7},
		{"echo before\nfi\necho never\n", "before\n", 2},
	} {
		var output bytes.Buffer
		session := node.session()
		session.Stdin, session.Stdout = strings.NewReader(c.input), &output
		require.NoError(t, session.Shell())
		require.Equal(t, c.status, exitStatus(t, session.Wait()), c.input)
		require.Equal(t, c.output, output.String())
	}
}

func TestShellOnATerminal(t *testing.T) {
	w := newWorld(t)
	session := w.boot().session()
	keys, _ := session.StdinPipe()
	output, _ := session.StdoutPipe()
	screen := bufio.NewReader(output)
	enter := func(text string) string {
		_, _ = io.WriteString(keys, text)
		shown, _ := screen.ReadString('#')
		return shown
	}
	require.NoError(t, session.RequestPty("xterm", 24, 80, nil))
	require.NoError(t, session.Shell())
	require.Equal(t, "root#", enter(""))
	require.Equal(t, " echo $TERM >&2; stty size\r\nxterm\r\n24 80\r\nroot#", enter("echo $TERM >&2; stty size\r"))

	require.NoError(t, session.WindowChange(50, 132))
	w.eventually(func() bool { return strings.Contains(enter("stty size\r"), "50 132") })
	require.Contains(t, enter("fi\r"), "bash:")
	enter("false\r")
	enter("\x04")
	require.Equal(t, 1, exitStatus(t, session.Wait()))
}

func TestACommandOnATerminalDiesWithItsConnection(t *testing.T) {
	w := newWorld(t)
	node := w.boot()
	held, _ := w.hold("sleep")
	session := node.session()
	require.NoError(t, session.RequestPty("xterm", 24, 80, ssh.TerminalModes{ssh.ECHO: 0}))
	require.NoError(t, session.Start("flock /run/lock sh -c 'sleep 1; touch /root/after'"))
	<-held
	require.NoError(t, node.client.Close())
	node.login("root").run("flock /run/lock sh -c 'test ! -e /root/after'")
}

func TestRewiringARunningMachine(t *testing.T) {
	w := newWorld(t)
	first, second := w.boot(), w.boot()
	tunnel, err := first.client.Dial("tcp", "10.0.0.2:22")
	require.NoError(t, err)

	require.NoError(t, w.SetPrivateNetwork(t.Context(), second.id, nil))
	_, _ = io.ReadAll(tunnel) // returns only when the connection is cut
	require.Empty(t, second.run("ip -o addr show to 10.0.0.2"))

	moved := &hetzner.Attachment{NetworkID: 1, IP: netip.MustParseAddr("10.0.0.9")}
	require.NoError(t, w.SetPrivateNetwork(t.Context(), second.id, moved))
	require.Contains(t, second.run("ip -o addr show to 10.0.0.9"), "inet 10.0.0.9/32")
	_, err = first.client.Dial("tcp", "10.0.0.9:22")
	require.NoError(t, err)
}
