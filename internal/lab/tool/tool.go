// Package tool runs the programs that the lab is built with.
package tool

import (
	"bytes"
	"fmt"
	"os/exec"
)

// tailSize is how much of a failed program's output goes into the error.
const tailSize = 2000

// Run runs a program to its end. The error ends with the last that the program said.
func Run(cmd *exec.Cmd) error {
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, bytes.TrimSpace(output[max(0, len(output)-tailSize):]))
	}
	return nil
}
