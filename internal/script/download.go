package script

import (
	"io/fs"
	"path"
	"strconv"
)

// ExitChecksum is the exit status of a script whose download had the wrong hash.
const ExitChecksum = 65

// Download is a file that a node fetches itself.
type Download struct {
	URL, SHA256 string
	Path        string
	Mode        fs.FileMode
}

// Curl is the template of a download to standard output. It gives up on a transfer that has stalled.
// Brackets and braces in its URL stay text.
const Curl = "curl -fsSL --globoff --connect-timeout 20 --speed-limit 1024 --speed-time 60 %s"

// Fetch downloads the files side by side. None has its name or mode before its hash is checked.
func Fetch(downloads ...Download) Script {
	var start, wait, finish []Script
	for i, d := range downloads {
		draft, job := d.Path+".new", "download"+strconv.Itoa(i)
		start = append(start,
			Command("mkdir", "-p", path.Dir(d.Path)),
			Shell(Curl+" >%s &", d.URL, draft),
			Shell(job+"=$!"))
		// All are waited for, so that none still writes when the next attempt starts.
		wait = append(wait, Shell(`wait "$`+job+`" || failed=$?`))
		finish = append(finish,
			Shell(`sum=$(sha256sum <%s)`, draft),
			CheckSum(d.URL, d.SHA256, Command("rm", "-f", draft)),
			putInPlace(draft, d.Path, d.Mode))
	}
	return Join(Join(start...), "failed=0\n", Join(wait...), `[ "$failed" -eq 0 ] || exit 1`+"\n", Join(finish...))
}

// CheckSum compares sha256sum's output, in $sum, with the published hash. If they differ it discards the download and exits.
func CheckSum(url, sha256 string, discard Script) Script {
	return Join(
		Shell(`if [ "${sum%%%% *}" != %s ]; then`, sha256),
		Shell(`echo %s "has SHA-256 ${sum%%%% *}, not" %s >&2`, url, sha256),
		discard,
		Command("exit", strconv.Itoa(ExitChecksum)),
		"fi\n")
}
