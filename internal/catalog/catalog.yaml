version: 1

distributions:
  k3s:
    releases: [v1.36.3+k3s1]
    releaseSuffix: +k3s1
    channels:
      stable: https://update.k3s.io/v1-release/channels/stable
      latest: https://update.k3s.io/v1-release/channels/latest
      minor: https://update.k3s.io/v1-release/channels/v{minor}
    files:
      k3s:
        url: https://github.com/k3s-io/k3s/releases/download/{version}/k3s-{arch}
        archURLs:
          amd64: https://github.com/k3s-io/k3s/releases/download/{version}/k3s
        checksums: https://github.com/k3s-io/k3s/releases/download/{version}/sha256sum-{arch}.txt
  kubeadm:
    releases: [v1.36.4]
    channels:
      # Kubernetes's own latest.txt names test releases.
      stable: https://dl.k8s.io/release/stable.txt
      latest: https://dl.k8s.io/release/stable.txt
      minor: https://dl.k8s.io/release/stable-{minor}.txt
    files:
      kubeadm:
        url: https://dl.k8s.io/release/{version}/bin/linux/{arch}/kubeadm
        checksums: https://dl.k8s.io/release/{version}/bin/linux/{arch}/kubeadm.sha256
      kubelet:
        url: https://dl.k8s.io/release/{version}/bin/linux/{arch}/kubelet
        checksums: https://dl.k8s.io/release/{version}/bin/linux/{arch}/kubelet.sha256
      kubectl:
        url: https://dl.k8s.io/release/{version}/bin/linux/{arch}/kubectl
        checksums: https://dl.k8s.io/release/{version}/bin/linux/{arch}/kubectl.sha256
      containerd:
        url: https://github.com/containerd/containerd/releases/download/v2.3.4/containerd-2.3.4-linux-{arch}.tar.gz
        checksums: https://github.com/containerd/containerd/releases/download/v2.3.4/containerd-2.3.4-linux-{arch}.tar.gz.sha256sum
      runc:
        url: https://github.com/opencontainers/runc/releases/download/v1.4.3/runc.{arch}
        checksums: https://github.com/opencontainers/runc/releases/download/v1.4.3/runc.sha256sum
      cni-plugins:
        url: https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-{arch}-v1.9.1.tgz
        checksums: https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-{arch}-v1.9.1.tgz.sha256
      etcd:
        url: https://github.com/etcd-io/etcd/releases/download/v3.6.14/etcd-v3.6.14-linux-{arch}.tar.gz
        checksums: https://github.com/etcd-io/etcd/releases/download/v3.6.14/SHA256SUMS

rescueBase: ubuntu-24.04

images:
  fedora-coreos:
    family: ignition
    stream: https://builds.coreos.fedoraproject.org/streams/stable.json

addons:
  cloud-controller:
    version: v1.35.0
    newestKubernetes: v1.36
    url: https://github.com/hetznercloud/hcloud-cloud-controller-manager/releases/download/{version}/ccm-networks.yaml
  csi:
    version: v2.22.1
    newestKubernetes: v1.36
    # The commit of the tag: the hash is sure for these bytes only.
    url: https://raw.githubusercontent.com/hetznercloud/csi-driver/3186e78786031b759e875315a64eb79869f277e4/deploy/kubernetes/hcloud-csi.yml
    sha256: 3fb3cd7b2a724ececab1e93cdb1c69be91f3d86f6460dfa0a1d12f68557583ee
  flannel:
    version: v0.28.9
    url: https://github.com/flannel-io/flannel/releases/download/{version}/kube-flannel.yml
    sha256: 1c06a15a771009c263bdb1f51c928af46f7606fe969f3963652167938d536aaa
  kured:
    version: 1.23.0
    url: https://github.com/kubereboot/kured/releases/download/{version}/kured-{version}-combined.yaml
