apiVersion: apps/v1
kind: Deployment
metadata:
  name: re2-lite
spec:
  replicas: 2
  selector:
    matchLabels: {app: re2-lite}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: re2-lite}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: re2-lite
          # Or the path at which you mount a model or an index.
          args: [rerank-en]
          env:
            - name: RE2_API_KEY
              valueFrom:
                secretKeyRef: {name: re2-api-key, key: key}
            # Without a CPU limit, the engine counts the machine's cores and not the pod's.
            - name: RE2_THREADS
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: http, containerPort: 8501}
          resources:
            requests: {cpu: "2", memory: 512Mi}
            # Add the size of an index, twice over if it is replaced while it is served.
            limits: {memory: 1536Mi}
          # The ports open once the model has loaded. Health checks need no key.
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # New requests keep coming until the traffic has moved away.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
