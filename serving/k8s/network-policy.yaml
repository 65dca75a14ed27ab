# TF Serving has no key, and whoever can call it can read a served index's entries. This admits the
# pods of its own namespace, and of any that you open it to, such as Prometheus's:
#   kubectl label namespace CALLERS re2-serving-access=true
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: re2-serving
spec:
  podSelector:
    matchLabels: {app: re2-serving}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {re2-serving-access: "true"}
      ports:
        - {port: grpc}
        - {port: http}
