package distro

import (
	"crypto/x509"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/machine/vfs"
)

const k3sRenewalWindow = 120 * 24 * time.Hour

// A leaf is a certificate with its key. Both paths lack the .crt or .key.
type leaf struct{ name, issuer string }

// These are some of the certificates that the real programs keep.
var (
	k3sServerLeaves = slices.Concat(
		leaves(k3sTLSDir, k3sTLSDir+"server-ca", "serving-kube-apiserver"),
		leaves(k3sTLSDir, k3sTLSDir+"client-ca", "client-admin client-kube-apiserver"),
		leaves(k3sTLSDir, k3sTLSDir+"etcd/server-ca", "etcd/client etcd/server-client"),
		leaves(k3sTLSDir, k3sTLSDir+"etcd/peer-ca", "etcd/peer-server-client"),
	)
	k3sAgentLeaves = slices.Concat(
		leaves(k3sAgentDir, k3sTLSDir+"server-ca", "serving-kubelet"),
		leaves(k3sAgentDir, k3sTLSDir+"client-ca", "client-kubelet"),
	)
	kubeadmLeaves = slices.Concat(
		leaves(pkiDir, pkiDir+"ca", "apiserver apiserver-kubelet-client"),
		leaves(pkiDir, pkiDir+"front-proxy-ca", "front-proxy-client"),
		leaves(pkiDir, pkiDir+"etcd/ca", "apiserver-etcd-client etcd/peer etcd/server"),
	)
)

func leaves(dir, issuer, names string) (all []leaf) {
	for name := range strings.FieldsSeq(names) {
		all = append(all, leaf{path.Join(dir, name), issuer})
	}
	return all
}

// issue writes certificates that the cluster's authorities have signed. k3s puts the authority's after each.
func (s secretFiles) issue(files vfs.View, lifetime time.Duration, leaves ...leaf) error {
	for _, l := range leaves {
		ca := kubernetes.KeyPair{Certificate: s[l.issuer+".crt"], Key: s[l.issuer+".key"]}
		pair, err := kubernetes.NewLeaf(ca, path.Base(l.name), time.Now().Add(lifetime))
		if err != nil {
			return err
		}
		if strings.HasPrefix(l.issuer, k3sTLSDir) {
			pair.Certificate = append(pair.Certificate, ca.Certificate...)
		}
		if err := errors.Join(files.Install(l.name+".key", pair.Key, 0o600), files.Install(l.name+".crt", pair.Certificate, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

func firstCertificate(text []byte) (*x509.Certificate, error) {
	chain, err := cert.ParseCertsPEM(text)
	if err != nil {
		return nil, err
	}
	return chain[0], nil
}

// isSound reports whether a k3s server keeps a certificate when it starts.
func (s secretFiles) isSound(files vfs.View, l leaf) bool {
	text, _ := files.ReadFile(l.name + ".crt")
	certificate, err := firstCertificate(text)
	issuer, issuerErr := firstCertificate(s[l.issuer+".crt"])
	return err == nil && issuerErr == nil && time.Until(certificate.NotAfter) > k3sRenewalWindow && certificate.CheckSignatureFrom(issuer) == nil
}

// renewCertificates is part of every start of k3s, whose agent asks for new ones whatever it has.
func (k *k3sRun) renewCertificates(m *member, command flagScope) (err error) {
	files, secrets, due := k.process.Files, k.World.secretsOf(m), slices.Clone(k3sAgentLeaves)
	for _, l := range k3sServerLeaves {
		if command == serverOnly && !secrets.isSound(files, l) {
			due = append(due, l)
		}
	}
	for _, name := range []string{"client-ca.crt", "server-ca.crt"} {
		err = errors.Join(err, files.Install(path.Join(k3sAgentDir, name), secrets[k3sTLSDir+name], 0o600))
	}
	return errors.Join(err, secrets.issue(files, kubernetes.CertificateLifetime, due...))
}

// rotateCertificates only deletes them, as the real command does.
func rotateCertificates(files vfs.View) (err error) {
	for _, l := range slices.Concat(k3sServerLeaves, k3sAgentLeaves) {
		err = errors.Join(err, files.RemoveAll(l.name+".crt"), files.RemoveAll(l.name+".key"))
	}
	return err
}

// AgeCertificates replaces a machine's leaf certificates by ones that have so long left.
func (w *World) AgeCertificates(state *State, files vfs.View, left time.Duration) error {
	m := state.member.Load()
	if m == nil {
		return errors.New("the machine is in no cluster")
	}
	missing := func(l leaf) bool { return !files.Exists(l.name + ".crt") }
	return w.secretsOf(m).issue(files, left, slices.DeleteFunc(slices.Concat(k3sServerLeaves, k3sAgentLeaves, kubeadmLeaves), missing)...)
}
