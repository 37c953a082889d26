# PostgreSQL, Redis, the archive's bucket and the ingress are yours. Create the Secret `reconweb` with DATABASE_URL,
# REDIS_URL, RECON_SECRET_KEY, RECON_METRICS_TOKEN and the other secrets, edit the values below, and then:
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [web.yaml, worker.yaml, scheduler.yaml]
images:
  - {name: reconweb, newName: registry.example.com/reconweb, newTag: "1.0.0"}
configMapGenerator:
  - name: reconweb
    literals:
      - RECON_BASE_URL=https://reconweb.example.com
      # Pods share no disk, so the archive has to be in S3.
      - RECON_ARCHIVE_BUCKET=example-reconweb-archive
      - RECON_OPERATIONS_EMAIL=operations@example.com
patches:
  - {path: pod.yaml, target: {kind: Deployment}}
