# Stands in for kured, under its names. It reboots nothing.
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
      containers:
        - {name: kured, image: "lab.invalid/kured:v1", command: [/usr/bin/kured]}
