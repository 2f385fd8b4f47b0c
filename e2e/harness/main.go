package harness

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/slipway/slipway/internal/sim/session"
)

// testsPerCore is above one because a test spends most of its time waiting.
const testsPerCore = 4

// shared is what all tests of one run have in common.
var shared struct {
	program string
	home    session.Home
}

// Main is the body of a TestMain. It builds slipway, starts the engine that tests share, and runs them.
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
	if shared.home, err = session.NewHome(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shared.home.Close()) }()
	if shared.program, err = Build(shared.home.Dir); err != nil {
		return err
	}
	// Started outside every world, the engine has no token but those that clusters bring.
	if output, err := NewShell(shared.program, shared.home).Slipway(context.Background(), "list").CombinedOutput(); err != nil {
		return fmt.Errorf("start the shared engine: %w\n%s", err, output)
	}
	m.Run()
	return nil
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
