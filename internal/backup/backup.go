// Package backup knows where a cluster's etcd snapshots are: the timer that takes them on a control plane, and the bucket.
package backup

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Reason is why a snapshot was taken. Those of each reason are pruned apart, so no burst of one kind pushes out the others.
type Reason string

// The reasons.
const (
	Scheduled     Reason = "scheduled"
	Manual        Reason = "manual"
	BeforeUpgrade Reason = "upgrade"
	BeforeRestore Reason = "restore"
)

// Backup is one snapshot, in one or two places.
type Backup struct {
	// Name is its time in UTC, the node that took it and its reason. Names sort by time.
	Name    string    `json:"name"`
	TakenAt time.Time `json:"takenAt"`
	Reason  Reason    `json:"reason"`
	Size    int64     `json:"size"`
	// Node is the control plane that has it, if one has.
	Node string `json:"node,omitempty"`
	InS3 bool   `json:"inS3"`
}

const suffix = ".db"

var nameSyntax = regexp.MustCompile(`^(\d{8}-\d{6})-[a-z0-9-]{1,63}-(scheduled|manual|upgrade|restore)$`)

// fromFile ignores a file that is no backup.
func fromFile(file string, size int64) (Backup, bool) {
	name, isSnapshot := strings.CutSuffix(file, suffix)
	parts := nameSyntax.FindStringSubmatch(name)
	if !isSnapshot || parts == nil {
		return Backup{}, false
	}
	at, err := time.Parse("20060102-150405", parts[1])
	return Backup{Name: name, TakenAt: at, Reason: Reason(parts[2]), Size: size}, err == nil
}

// ParseListing reads what List has printed on a node.
func ParseListing(node, listing string) (backups []Backup) {
	for line := range strings.Lines(listing) {
		digits, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		size, _ := strconv.ParseInt(digits, 10, 64)
		if b, ok := fromFile(strings.TrimPrefix(file, dir+"/"), size); ok {
			b.Node = node
			backups = append(backups, b)
		}
	}
	return backups
}

// Merge lists each backup once, newest first.
func Merge(all []Backup) []Backup {
	slices.SortFunc(all, func(a, b Backup) int { return cmp.Compare(b.Name, a.Name) })
	merged := []Backup{}
	for _, b := range all {
		if last := len(merged) - 1; last >= 0 && merged[last].Name == b.Name {
			merged[last].Node, merged[last].InS3 = cmp.Or(merged[last].Node, b.Node), merged[last].InS3 || b.InS3
		} else {
			merged = append(merged, b)
		}
	}
	return merged
}
