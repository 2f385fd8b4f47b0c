# Stands in for Hetzner's cloud controller manager, under its names.
apiVersion: v1
kind: ServiceAccount
metadata: {name: hcloud-cloud-controller-manager, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: lab-cloud-controller}
rules:
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [list, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: lab-cloud-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lab-cloud-controller}
subjects:
  - {kind: ServiceAccount, name: hcloud-cloud-controller-manager, namespace: kube-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hcloud-cloud-controller-manager, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: hcloud-cloud-controller-manager}
  template:
    metadata:
      labels: {app: hcloud-cloud-controller-manager}
    spec:
      serviceAccountName: hcloud-cloud-controller-manager
      hostNetwork: true
      dnsPolicy: Default
      tolerations:
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}
      containers:
        - name: hcloud-cloud-controller-manager
          image: lab.invalid/cloud-controller:v1
          args: [--cloud-provider=hcloud]
          env:
            - {name: HCLOUD_ENDPOINT, value: "http://192.0.2.1/v1"}
            - {name: HCLOUD_TOKEN, valueFrom: {secretKeyRef: {name: hcloud, key: token}}}
            - {name: HCLOUD_NETWORK, valueFrom: {secretKeyRef: {name: hcloud, key: network}}}
