//go:build !linux

package lab

import (
	"context"
	"errors"
)

func launch(context.Context, Options, []string) (int, error) {
	return 0, errors.New("the lab needs Linux: leave out --lab to use the sim")
}

func playRole() {}
