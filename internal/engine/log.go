package engine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	sdklog "go.temporal.io/sdk/log"
)

const (
	logLimit         = 8 << 20
	logCheckInterval = 5 * time.Second
	logLinesShown    = 15
)

func sdkLogger(level slog.Level) sdklog.Logger {
	return sdklog.NewStructuredLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
}

// openLog opens the log for appending, and says where the new output will begin.
func (e Engine) openLog() (file *os.File, start int64, err error) {
	if err := e.rotateLog(); err != nil {
		return nil, 0, err
	}
	file, err = os.OpenFile(e.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, ownerOnlyFile)
	if err != nil {
		return nil, 0, err
	}
	if start, err = file.Seek(0, io.SeekEnd); err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, start, nil
}

// boundLog keeps the log small until ctx ends.
func (e Engine) boundLog(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(logCheckInterval):
			if err := e.rotateLog(); err != nil {
				slog.Warn("cannot rotate the log", "error", err)
			}
		}
	}
}

// rotateLog moves a full log's content to a second file. It copies and truncates, because the
// log is the engine's standard error, where a panic must still land.
func (e Engine) rotateLog() error {
	path := e.path(logFile)
	log, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || log.Size() < logLimit {
		return err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(path+".1", content, ownerOnlyFile), os.Truncate(path, 0))
}

// logEnd is the last few lines written since start.
func (e Engine) logEnd(start int64) string {
	content, err := os.ReadFile(e.path(logFile))
	if err != nil {
		return err.Error()
	}
	fresh := content[min(start, int64(len(content))):]
	lines := strings.Split(strings.TrimSpace(string(fresh)), "\n")
	return strings.Join(lines[max(0, len(lines)-logLinesShown):], "\n")
}
