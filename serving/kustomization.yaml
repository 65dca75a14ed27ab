# kubectl apply -k serving, in the namespace of the pipeline's volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - k8s/deployment.yaml
  - k8s/service.yaml
  - k8s/autoscaling.yaml
  - k8s/network-policy.yaml
images:
  - name: re2-serving
    newName: registry.example.com/re2-serving
    newTag: "2.20.0"
# A change rolls the pods: a running server refuses to move a label to a version it has not loaded.
configMapGenerator:
  - name: re2-serving
    files:
      - models.config=config/models.config  # or config/canary.config
      - config/batching.config
      - config/monitoring.config
