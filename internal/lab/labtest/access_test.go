//go:build lab && labfull

package labtest

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"
)

func (c *care) renewCertificates() {
	before, stated := c.servedExpiries(), c.status().CertificatesExpireAt
	c.slipway("renew", "lab")
	c.checkMembers()
	c.checkNoneCordoned()
	for server, expiry := range c.servedExpiries() {
		if !expiry.After(before[server]) {
			c.Errorf("%s still serves a certificate that ends at %s", server, expiry)
		}
	}
	if s := c.status(); s.Phase != "running" || !s.CertificatesExpireAt.After(stated) {
		c.Errorf("the cluster is %s, with certificates until %s; they were until %s", s.Phase, s.CertificatesExpireAt, stated)
	}
	c.redeploy(c.shop)
	c.askFrom(c.controlPlanes[0], c.shop)
}

// servedExpiries has those of the certificates that each API server and each etcd shows its clients.
func (c *care) servedExpiries() map[string]time.Time {
	c.Helper()
	const pki = "/etc/kubernetes/pki/"
	expiries := map[string]time.Time{}
	for _, node := range c.controlPlanes {
		for port, flags := range map[int]string{
			6443: "--cacert " + pki + "ca.crt",
			2379: fmt.Sprintf("--cacert %[1]sca.crt --cert %[1]shealthcheck-client.crt --key %[1]shealthcheck-client.key", pki+"etcd/"),
		} {
			chain, err := on(node, fmt.Sprintf("curl -fsS %s --output /dev/null --write-out '%%{certs}' https://%s:%d/version", flags, c.server(node).PrivateNet[0].IP, port))
			c.must(err)
			served, err := cert.ParseCertsPEM([]byte(chain))
			c.must(err)
			expiries[fmt.Sprint(node, ":", port)] = served[0].NotAfter
		}
	}
	return expiries
}

func (c *care) admitColleague() {
	alice := "--kubeconfig=" + c.file(c.slipway("kubeconfig", "lab", "--user", "alice", "--role", "view"))
	forbidden := func(args ...string) error {
		if _, err := kubectl(append(args, alice)...); err == nil || !strings.Contains(strings.ToLower(err.Error()), "forbidden") {
			return fmt.Errorf("alice's %v is not forbidden: %w", args, err)
		}
		return nil
	}
	c.kubectl(alice, "get", "deployment", c.shop.name)
	c.must(forbidden("delete", "deployment", c.shop.name))
	c.must(forbidden("get", "secret", "hcloud", "--namespace=kube-system"))
	c.step("alice can read, but neither write nor see Secrets")

	c.slipway("kubeconfig", "lab", "--user", "alice", "--revoke")
	c.must(forbidden("get", "deployment", c.shop.name))
	c.step("alice can read no more")
}
