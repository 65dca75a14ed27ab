# ML Metadata's database, for `--metadata mysql://re2@re2-mysql/re2`. It needs a Secret:
#   kubectl create secret generic re2-metadata --from-literal=password="$(openssl rand -hex 16)"
apiVersion: v1
kind: Service
metadata:
  name: re2-mysql
spec:
  selector:
    app: re2-mysql
  ports:
    - name: mysql
      port: 3306
---
# In the sidecar's place, this keeps other namespaces out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: re2-mysql
spec:
  podSelector:
    matchLabels:
      app: re2-mysql
  ingress:
    - from:
        - podSelector: {}
      ports:
        - port: 3306
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: re2-mysql
spec:
  serviceName: re2-mysql
  selector:
    matchLabels:
      app: re2-mysql
  template:
    metadata:
      labels:
        app: re2-mysql
        # In a Kubeflow profile, a sidecar would refuse a run's pods, which have none.
        sidecar.istio.io/inject: "false"
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: mysql
          image: mysql:8.4
          args:
            # ML Metadata's client logs in only this way, which MySQL 9 has dropped.
            - --mysql-native-password=ON
            - --authentication-policy=mysql_native_password
            - --disable-log-bin
          env:
            - name: MYSQL_RANDOM_ROOT_PASSWORD
              value: "yes"
            - name: MYSQL_DATABASE
              value: re2
            - name: MYSQL_USER
              value: re2
            - name: MYSQL_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: re2-metadata
                  key: password
          ports:
            - containerPort: 3306
          readinessProbe:
            tcpSocket:
              port: 3306
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          resources:
            requests:
              cpu: 100m
              memory: 800Mi
          volumeMounts:
            - name: data
              mountPath: /var/lib/mysql
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
