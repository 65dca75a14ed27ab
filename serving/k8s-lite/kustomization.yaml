# `re2 serve` in the image of lite/Dockerfile, with a key:
#   kubectl create secret generic re2-api-key --from-literal=key="$(openssl rand -hex 24)"
#   kubectl apply -k serving/k8s-lite
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
images:
  - name: re2-lite
    newName: registry.example.com/re2-lite
    newTag: "0.1.0"
