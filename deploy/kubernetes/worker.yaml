apiVersion: apps/v1
kind: Deployment
metadata: {name: reconweb-worker}
spec:
  replicas: 2
  selector:
    matchLabels: {app: reconweb-worker}
  template:
    metadata:
      labels: {app: reconweb-worker}
    spec:
      containers:
        - name: reconweb
          image: reconweb
          args: [worker]
          resources:
            requests: {cpu: "1", memory: 1Gi}
