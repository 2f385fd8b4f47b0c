# A stand-in for kured: its names, placement and settings.
apiVersion: v1
kind: ServiceAccount
metadata: {name: kured, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kured, namespace: kube-system}
spec:
  selector:
    matchLabels: {name: kured}
  template:
    metadata:
      labels: {name: kured}
    spec:
      hostPID: true
      serviceAccountName: kured
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
        - {key: node-role.kubernetes.io/master, effect: NoSchedule}
      volumes:
        - {name: sentinel, hostPath: {path: /var/run, type: Directory}}
      containers:
        - name: kured
          image: ghcr.io/kubereboot/kured:1.23.0
          command: [/usr/bin/kured, --reboot-sentinel=/sentinel/reboot-required]
          env:
            - name: KURED_NODE_ID
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          volumeMounts:
            - {name: sentinel, mountPath: /sentinel, readOnly: true}
