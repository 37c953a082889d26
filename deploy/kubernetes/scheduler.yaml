apiVersion: apps/v1
kind: Deployment
metadata: {name: reconweb-scheduler}
spec:
  replicas: 1
  selector:
    matchLabels: {app: reconweb-scheduler}
  template:
    metadata:
      labels: {app: reconweb-scheduler}
    spec:
      containers:
        - name: reconweb
          image: reconweb
          args: [scheduler]
          resources:
            requests: {cpu: 50m, memory: 256Mi}
