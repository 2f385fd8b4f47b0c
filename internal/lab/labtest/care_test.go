//go:build lab && labfull

package labtest

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
)

// care is a cluster that is looked after as a managed service would. The stages share it.
type care struct {
	life
	s3      *minio.Client
	release string
}

const careFile = `name: lab
kubernetes: {distribution: kubeadm, version: "1.33"}
os: {image: debian-13}
pools:
  - {name: control, role: control-plane, type: cx23, count: 3}
  - {name: web, type: cx23, count: 2}
backups:
  every: 1m
  keep: 2
  s3:
    endpoint: http://` + s3Address + `
    bucket: ` + bucket + `
    folder: prod
    pathStyle: true
    passphrase: {env: BACKUP_PASSPHRASE}
    accessKey: {env: S3_ACCESS_KEY}
    secretKey: {env: S3_SECRET_KEY}
`

func TestCareOfACluster(t *testing.T) {
	inLab(t, func(l *lab) {
		c := &care{s3: l.startS3(), release: oldRelease, lab: l, controlPlanes: controlPlanes, workers: []string{worker, secondWorker}}
		for _, stage := range []func(){
			c.createWithBackups,
			c.upgradeOnSchedule,
			c.checkScheduledBackups,
			c.renewCertificates,
			c.admitColleague,
			c.restoreInPlace,
			c.restoreAfterLosingControlPlanes,
			c.recoverWithoutHome,
			c.deleteCluster,
		} {
			stage()
		}
	})
}

func (c *care) createWithBackups() {
	c.slipway("create", "--keep-on-failure", "-f", c.file(careFile))
	c.checkMembers()
	c.shop = workload{name: "shop", pool: "web", replicas: 2, minAvailable: 1}
	c.deploy(c.shop)
}

// recoverWithoutHome has only the Hetzner token, as on a new laptop.
func (c *care) recoverWithoutHome() {
	c.slipway("engine", "stop")
	c.must(os.RemoveAll(os.Getenv("SLIPWAY_HOME")))
	for _, secret := range s3Variables {
		c.must(os.Unsetenv(secret))
	}

	c.slipway("recover", "lab", "--yes")
	c.step("recover has returned")
	c.slipway("scale", "lab", "web", "3")
	c.slipway("kubeconfig", "lab", "--merge")
	const added = "lab-web-3"
	c.workers = append(slices.Clone(c.workers), added)
	c.checkMembers()
	c.checkRelease()
	c.askFrom(added, c.shop)
}

// status has the fields of `slipway status` that the tests read.
type status struct {
	Phase, Version       string
	CertificatesExpireAt time.Time
	Upgrades             struct{ NextRun time.Time }
}

func (l *lab) status() status { return ask[status](l, "status", "lab") }

// ask returns the result of a command that reports.
func ask[T any](l *lab, args ...string) T {
	l.Helper()
	result, err := decode[T](l.slipway(append(args, "-o", "json")...), nil)
	l.must(err)
	return result
}

// redeploy replaces a workload's pods, which takes a working controller manager, scheduler and kubelet.
func (l *lab) redeploy(w workload) {
	l.Helper()
	l.kubectl("delete", "pods", "--selector=app="+w.name, "--timeout="+patience.String())
	l.eventually("Deployment "+w.name+" has new pods", w.ready)
}
