# A pod for `kubectl cp`, `re2 pipeline status` and `re2 pipeline rollback`.
# Its fsGroup also opens a new volume to the image's user, which a pipeline's pods cannot ask for.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: re2-toolbox
spec:
  selector:
    matchLabels:
      app: re2-toolbox
  template:
    metadata:
      labels:
        app: re2-toolbox
        sidecar.istio.io/inject: "false"
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: toolbox
          image: re2-pipeline
          command: [sleep, infinity]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
          volumeMounts:
            - name: re2
              mountPath: /mnt/re2
      volumes:
        - name: re2
          persistentVolumeClaim:
            claimName: re2
