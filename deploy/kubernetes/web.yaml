apiVersion: apps/v1
kind: Deployment
metadata: {name: reconweb-web}
spec:
  replicas: 2
  selector:
    matchLabels: {app: reconweb-web}
  template:
    metadata:
      labels: {app: reconweb-web}
    spec:
      containers:
        - name: reconweb
          image: reconweb
          args: [web, "--bind=0.0.0.0:8000"]
          env:
            # Probes and Prometheus call the pod by its address.
            - {name: RECON_ALLOWED_HOSTS, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 20
            timeoutSeconds: 10
          resources:
            requests: {cpu: 250m, memory: 512Mi}
---
apiVersion: v1
kind: Service
metadata: {name: reconweb}
spec:
  selector: {app: reconweb-web}
  ports:
    - {name: http, port: 80, targetPort: http}
