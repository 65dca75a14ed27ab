apiVersion: v1
kind: Service
metadata:
  name: re2-lite
spec:
  selector: {app: re2-lite}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: http, port: 8501, targetPort: http}
---
# A gRPC connection stays with one pod. Client("dns:///re2-lite-pods:8500") uses them all.
apiVersion: v1
kind: Service
metadata:
  name: re2-lite-pods
spec:
  clusterIP: None
  selector: {app: re2-lite}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}
