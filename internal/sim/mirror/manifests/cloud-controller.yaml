# A stand-in for the Hetzner cloud controller manager: its names, placement, port and secrets.
apiVersion: v1
kind: ServiceAccount
metadata: {name: hcloud-cloud-controller-manager, namespace: kube-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hcloud-cloud-controller-manager, namespace: kube-system}
spec:
  replicas: 1
  selector:
    matchLabels: {app: hcloud-cloud-controller-manager}
  template:
    metadata:
      labels: {app: hcloud-cloud-controller-manager}
    spec:
      hostNetwork: true
      serviceAccountName: hcloud-cloud-controller-manager
      tolerations:
        - {key: node.cloudprovider.kubernetes.io/uninitialized, value: "true", effect: NoSchedule}
        - {key: node.kubernetes.io/not-ready, effect: NoExecute}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
        - {key: CriticalAddonsOnly, operator: Exists}
      containers:
        - name: hcloud-cloud-controller-manager
          image: docker.io/hetznercloud/hcloud-cloud-controller-manager:v1.35.0
          args: [--cloud-provider=hcloud, --allocate-node-cidrs=true, --cluster-cidr=10.244.0.0/16]
          ports: [{name: metrics, containerPort: 8233}]
          env:
            - name: HCLOUD_TOKEN
              valueFrom: {secretKeyRef: {name: hcloud, key: token}}
            - name: HCLOUD_NETWORK
              valueFrom: {secretKeyRef: {name: hcloud, key: network}}
            - name: ROBOT_USER
              valueFrom: {secretKeyRef: {name: hcloud, key: robot-user, optional: true}}
