# Stands in for Hetzner's CSI driver, under its names. It makes no volumes.
apiVersion: apps/v1
kind: Deployment
metadata: {name: hcloud-csi-controller, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: hcloud-csi-controller}
  template:
    metadata:
      labels: {app: hcloud-csi-controller}
    spec:
      containers:
        - name: hcloud-csi-driver
          image: lab.invalid/csi:v1
          env:
            - {name: HCLOUD_ENDPOINT, value: "http://192.0.2.1/v1"}
            - {name: HCLOUD_TOKEN, valueFrom: {secretKeyRef: {name: hcloud, key: token}}}
          readinessProbe: {httpGet: {port: 9808}, periodSeconds: 2}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: hcloud-csi-node, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: hcloud-csi-node}
  template:
    metadata:
      labels: {app: hcloud-csi-node}
    spec:
      tolerations: [{operator: Exists}]
      containers:
        - {name: hcloud-csi-driver, image: "lab.invalid/csi:v1", command: [/standin, pause]}
