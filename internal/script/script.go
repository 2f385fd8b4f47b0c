// Package script builds the bash that runs on nodes. Values enter a script only quoted, so they stay text.
package script

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
)

// Script is lines of bash. It runs under set -euo pipefail.
type Script string

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./:@%+,-]+$`)

func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Command runs a program with exactly these arguments.
func Command(words ...string) Script {
	return Shell(strings.TrimSuffix(strings.Repeat("%s ", len(words)), " "), words...)
}

// Shell fills each %s of a constant template with a quoted word.
func Shell(template string, words ...string) Script {
	quoted := make([]any, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return Script(fmt.Sprintf(template, quoted...) + "\n")
}

// Join runs the scripts in order.
func Join(scripts ...Script) Script {
	var all strings.Builder
	for _, s := range scripts {
		all.WriteString(string(s))
	}
	return Script(all.String())
}

// File is a file on a node.
type File struct {
	Path    string
	Mode    fs.FileMode
	Content string
}

// Write puts each file in place whole. printf is built into bash, so no process has the content as an argument.
func Write(files ...File) Script {
	var steps []Script
	for _, f := range files {
		draft := f.Path + ".new"
		steps = append(steps,
			Command("mkdir", "-p", path.Dir(f.Path)),
			Shell(`(umask 077 && printf '%%s' %s >%s)`, f.Content, draft),
			putInPlace(draft, f.Path, f.Mode))
	}
	return Join(steps...)
}

func putInPlace(draft, final string, mode fs.FileMode) Script {
	return Join(Command("chmod", fmt.Sprintf("%04o", uint32(mode)), draft), Command("mv", "-f", draft, final))
}

// Setup is what a distribution needs from an operating system.
type Setup struct {
	KernelModules []string
	// Sysctls are name=value.
	Sysctls []string
	// Programs are installed, from the package of the same name, if they are missing.
	Programs  []string
	Downloads []Download
	Files     []File
	// Then runs when the rest is in place.
	Then Script
}
