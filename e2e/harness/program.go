// Package harness runs the real slipway binary against a simulated world.
//
// [Build] and [Shell] are all that the bench needs. A test begins with [Start],
// runs commands in the [World] that it returns, and then asks the world what
// it holds:
//
//	w := harness.Start(t)
//	before := w.Snapshot()
//	w.Inject("quota:resource=servers,limit=1")
//	w.Fails("create", "-f", w.File(harness.Pools(1, 1))).Says("quota")
//	w.RequireUnchanged(before)
package harness

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Root is the folder of slipway's go.mod.
var Root = sync.OnceValue(func() string {
	path, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		panic(fmt.Sprintf("find the module: %v", err))
	}
	return filepath.Dir(strings.TrimSpace(string(path)))
})

// Example is the path of a cluster file in examples/.
func Example(name string) string { return filepath.Join(Root(), "examples", name) }

// Build compiles slipway into dir and returns the program's path.
func Build(dir string) (string, error) {
	program := filepath.Join(dir, "slipway")
	// Debugging information would double the time to link.
	build := exec.Command("go", "build", "-ldflags=-w", "-o", program, ".")
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build slipway: %w\n%s", err, output)
	}
	return program, nil
}
