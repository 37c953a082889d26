# What the three deployments share.
apiVersion: apps/v1
kind: Deployment
metadata: {name: every-deployment}
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 30
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      # Pods take turns, so the first one of a release migrates and the rest find nothing to do.
      initContainers:
        - name: prepare
          image: reconweb
          args: [prepare]
          envFrom: &settings
            - configMapRef: {name: reconweb}
            - secretRef: {name: reconweb}
          volumeMounts: &scratch
            - {name: home, mountPath: /var/lib/reconweb}
            - {name: tmp, mountPath: /tmp}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: reconweb
          envFrom: *settings
          volumeMounts: *scratch
          securityContext: *confined
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
