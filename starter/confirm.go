package starter

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
)

// confirm has the user type a word.
func (a *app) confirm(ctx context.Context, warning, word string) error {
	if a.yes {
		return nil
	}
	if _, ok := terminal(a.In); !ok {
		return fmt.Errorf("there is no terminal to confirm on, so nothing was changed.\n%s\nPass --yes to go ahead", warning)
	}
	_, _ = fmt.Fprintf(a.Err, "%s\nType %s to go ahead: ", warning, word)
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.In).ReadString('\n')
		typed <- strings.TrimSpace(line)
	}()
	select {
	case <-ctx.Done():
	case answer := <-typed:
		if answer == word {
			return nil
		}
	}
	return errors.New("not confirmed, so nothing was changed")
}
