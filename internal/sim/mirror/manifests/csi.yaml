# A stand-in for the Hetzner CSI driver: its names, placement and secrets.
apiVersion: v1
kind: ServiceAccount
metadata: {name: hcloud-csi-controller, namespace: kube-system}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: csi.hetzner.cloud}
spec: {attachRequired: true}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: hcloud-volumes
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: csi.hetzner.cloud
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hcloud-csi-controller, namespace: kube-system}
spec:
  replicas: 1
  selector:
    matchLabels: {app: hcloud-csi-controller}
  template:
    metadata:
      labels: {app: hcloud-csi-controller}
    spec:
      serviceAccountName: hcloud-csi-controller
      containers:
        - name: hcloud-csi-driver
          image: docker.io/hetznercloud/hcloud-csi-driver:v2.22.1
          args: [-controller]
          env:
            - name: HCLOUD_TOKEN
              valueFrom: {secretKeyRef: {name: hcloud, key: token}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: hcloud-csi-node, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: hcloud-csi}
  template:
    metadata:
      labels: {app: hcloud-csi}
    spec:
      tolerations:
        - {operator: Exists, effect: NoSchedule}
        - {operator: Exists, effect: NoExecute}
        - {key: CriticalAddonsOnly, operator: Exists}
      containers:
        - name: hcloud-csi-driver
          image: docker.io/hetznercloud/hcloud-csi-driver:v2.22.1
          args: [-node]
          env:
            - {name: CSI_ENDPOINT, value: "unix:///run/csi/socket"}
