package harness

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// testsPerCore is above one because a test spends most of its time waiting.
const testsPerCore = 4

// program is the slipway that all tests run.
var program string

// Main is the body of a TestMain. It builds slipway and runs the tests.
func Main(m *testing.M) {
	if err := runTests(m); err != nil {
		_, _ = fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	// Set before parsing, so that -parallel still wins.
	if err := flag.Set("test.parallel", strconv.Itoa(testsPerCore*runtime.GOMAXPROCS(0))); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "slipway-e2e-")
	if err != nil {
		return err
	}
	sweep, err := startJanitor(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sweep()) }()
	if program, err = Build(dir); err != nil {
		return err
	}
	if err := os.Setenv("TMPDIR", dir); err != nil {
		return err
	}
	m.Run()
	return nil
}

const janitorScript = `
read -r _
for lock in "$1"/*/engine.lock; do
	[ -e "$lock" ] && SLIPWAY_HOME="${lock%/*}" "$1/slipway" engine stop &
done
wait
rm -rf "$1"`

// startJanitor stops every engine under dir and removes it, at sweep or when this process dies.
// Engines outlive their parents on purpose, so a timeout or a Ctrl-C would otherwise leave them running.
func startJanitor(dir string) (sweep func() error, err error) {
	janitor := exec.Command("sh", "-c", janitorScript, "janitor", dir)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := janitor.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() error { return errors.Join(lifeline.Close(), janitor.Wait()) }, janitor.Start()
}

// dependOnSources reads the module's folders. go test cannot see what the binary is built from,
// but it drops a cached result when a folder that a test has read changes.
var dependOnSources = sync.OnceValue(func() error {
	return filepath.WalkDir(Root(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
})
