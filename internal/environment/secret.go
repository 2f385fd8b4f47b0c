package environment

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/slipway/slipway/internal/spec"
)

// maxSecret is far above any key or passphrase.
const maxSecret = 4096

// Secret looks a secret up, without the spaces and line ends around it. A file is relative to dir.
func Secret(s spec.Secret, dir string) (string, error) {
	source, value := "the variable "+s.Env, get(s.Env)
	if s.File != "" {
		path := s.File
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		text, err := readText(path, maxSecret+1)
		if err != nil {
			return "", err
		}
		source, value = path, strings.TrimSpace(string(text))
	}
	switch {
	case value == "":
		return "", fmt.Errorf("%s is empty or not set: put the secret there", source)
	case len(value) >= maxSecret || strings.ContainsAny(value, "\r\n\x00"):
		return "", fmt.Errorf("%s must hold the secret alone, as one line of under %d bytes", source, maxSecret)
	}
	return value, nil
}

func readText(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), limit))
}
