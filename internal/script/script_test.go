package script_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/script"
)

// run feeds a script to the real bash, as a node gets it, in an empty folder.
func run(t *testing.T, s script.Script, programs ...string) (output string, status int) {
	for _, program := range append(programs, "bash") {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	bash := exec.CommandContext(t.Context(), "bash", "-s")
	bash.Dir, bash.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH")}
	bash.Stdin = strings.NewReader("set -euo pipefail\n" + string(s))
	text, _ := bash.CombinedOutput()
	return string(text), bash.ProcessState.ExitCode()
}

func requireFile(t *testing.T, path, content string, mode fs.FileMode) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, content, string(text))
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, mode, info.Mode())
	require.NoFileExists(t, path+".new")
}

func TestWordsStayText(t *testing.T) {
	pieces := []string{"'", `"`, `\`, "$HOME", "$(echo)", "`", "\n", "\r", "\t", " ", "*", "~", "#", ";", "!", "%s", "{a,b}", "=", "-n", "a", "ü", "\xff", "\x01"}
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 500)
	for i := range words {
		for range random.IntN(5) {
			words[i] += pieces[random.IntN(len(pieces))]
		}
	}
	output, status := run(t, script.Command(append([]string{"printf", `%s\0`}, words...)...))
	require.Zero(t, status, output)
	require.Equal(t, append(words, ""), strings.Split(output, "\x00"))
}

func TestWriteIsSafeToRepeat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "it's new", "$file")
	for _, f := range []script.File{{Path: path, Mode: 0o644, Content: "-n %s \\n 'a'\r\n\n"}, {Path: path, Mode: 0o600}} {
		output, status := run(t, script.Join(script.Write(f), script.Write(f)))
		require.Zero(t, status, output)
		requireFile(t, path, f.Content, f.Mode)
	}
}

func TestFetchInstallsOnlyWhatMatchesItsHash(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/missing" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, r.URL.Path)
	}))
	defer site.Close()
	dir := t.TempDir()
	download := func(name, content string) script.Download {
		return script.Download{URL: site.URL + "/" + name, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content))), Path: filepath.Join(dir, "bin", name), Mode: 0o755}
	}
	fetch := func(downloads ...script.Download) (string, int) {
		return run(t, script.Fetch(downloads...), "curl", "sha256sum")
	}

	good := []script.Download{download("plain", "/plain"), download("disk[1-2]{a,b}", "/disk[1-2]{a,b}")}
	output, status := fetch(good[0], download("missing", "/missing"))
	require.Equal(t, 1, status, output)
	require.NoFileExists(t, good[0].Path)

	output, status = fetch(good...)
	require.Zero(t, status, output)
	requireFile(t, good[1].Path, "/disk[1-2]{a,b}", 0o755)

	output, status = fetch(download("plain", "something else"))
	require.Equal(t, script.ExitChecksum, status)
	require.Contains(t, output, "has SHA-256 "+good[0].SHA256)
	requireFile(t, good[0].Path, "/plain", 0o755)
}
