//go:build lab && labfull

package labtest

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/minio/minio-go/v7"
)

// keep is as in careFile.
const keep = 2

type backup struct {
	Name, Reason, Node string
	Size               int64
	InS3               bool
}

// checkScheduledBackups comes minutes after the create, when the timers have taken more than are kept.
func (c *care) checkScheduledBackups() {
	for _, node := range c.controlPlanes {
		c.onOneOf([]string{node}, node+" has taken many more backups than it keeps",
			fmt.Sprintf(`[ "$(journalctl --unit slipway-backup --output cat | grep -c '^[0-9].*-scheduled$')" -gt %d ]`, keep+2))
	}
	c.eventually("the old ones are gone, from the nodes and from S3", func() error {
		scheduled := slices.DeleteFunc(ask[[]backup](c.lab, "backups", "lab"), func(b backup) bool { return b.Reason != "scheduled" })
		kept := map[string]int{}
		for _, b := range scheduled {
			kept[b.Node]++
		}
		// The bucket keeps one more than the nodes.
		if kept[""] > 1 || slices.ContainsFunc(c.controlPlanes, func(node string) bool { return kept[node] != keep }) || !scheduled[0].InS3 {
			return fmt.Errorf("there are %+v", scheduled)
		}
		return nil
	})
}

func (c *care) restoreInPlace() {
	text, name := c.backUp("first")
	c.kubectl("delete", "configmap,secret", "first")
	c.kubectl("create", "configmap", "later")

	c.slipway("restore", "lab", name, "--yes")
	c.checkMembers()
	c.checkRestored("first", text)
	if later := c.kubectl("get", "configmap", "later", "--ignore-not-found"); later != "" {
		c.Fatalf("what was made after the backup is still there:\n%s", later)
	}
	if !slices.ContainsFunc(ask[[]backup](c.lab, "backups", "lab"), func(b backup) bool { return b.Reason == "restore" && b.InS3 }) {
		c.Fatal("no backup has the state before the restore")
	}
}

func (c *care) restoreAfterLosingControlPlanes() {
	text, name := c.backUp("second")
	for _, node := range c.controlPlanes {
		deletion, response, err := c.cloud.Server.DeleteWithResult(c.Context(), c.server(node))
		c.must(err)
		c.await(deletion.Action, response, nil)
	}

	c.slipway("restore", "lab", name, "--yes")
	successors, err := c.cloud.Server.AllWithOpts(c.Context(), hcloud.ServerListOpts{LabelSelector: "slipway/pool=control"})
	c.must(err)
	c.controlPlanes = nil
	for _, server := range successors {
		c.controlPlanes = append(c.controlPlanes, server.Name)
	}
	if len(c.controlPlanes) != len(controlPlanes) {
		c.Fatalf("the control planes are %v, want three", c.controlPlanes)
	}
	c.checkMembers()
	c.checkRelease()
	c.checkRestored("second", text)
}

// backUp makes a ConfigMap and a Secret that hold a text, and takes a backup, which must reach the bucket whole.
func (c *care) backUp(object string) (text, name string) {
	c.Helper()
	text = rand.Text()
	c.kubectl("create", "configmap", object, "--from-literal=text="+text)
	c.kubectl("create", "secret", "generic", object, "--from-literal=text="+text)
	name = ask[backup](c.lab, "backup", "lab").Name

	sizes := map[string]int64{}
	for stored := range c.s3.ListObjectsIter(c.Context(), bucket, minio.ListObjectsOptions{Prefix: "prod/", Recursive: true}) {
		c.must(stored.Err)
		sizes[path.Base(stored.Key)] = stored.Size
	}
	all := ask[[]backup](c.lab, "backups", "lab")
	if !slices.ContainsFunc(all, func(b backup) bool {
		return b.Name == name && b.Reason == "manual" && b.Node != "" && b.InS3 && b.Size == sizes[name+".db"]
	}) || sizes["state.age"] == 0 {
		c.Fatalf("want backup %s and the record in both places. slipway lists %+v, and the bucket has %v", name, all, sizes)
	}
	c.step("backup %s is in S3, with %d bytes", name, sizes[name+".db"])
	return text, name
}

// checkRestored reads through every API server, and has the cluster do what takes all its parts.
func (c *care) checkRestored(object, text string) {
	c.Helper()
	for _, node := range c.controlPlanes {
		stored, err := c.kubectlOn(node, "get configmap,secret "+object+" --output=jsonpath={.items[*].data.text}")
		c.must(err)
		if want := []string{text, base64.StdEncoding.EncodeToString([]byte(text))}; !slices.Equal(strings.Fields(stored), want) {
			c.Fatalf("%s reads %q, want %q", node, stored, want)
		}
	}
	c.step("ConfigMap and Secret %s are back", object)
	c.eventually("the load balancer has three healthy targets", func() error { return c.balancesOver(c.controlPlanes...) })
	c.checkNoneCordoned()
	c.redeploy(c.shop)
	for _, node := range slices.Concat(c.controlPlanes, c.workers) {
		c.askFrom(node, c.shop)
	}
}
