# The service's name is the model's. KServe mounts the volume, so new versions arrive by themselves.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: re2
  labels:
    # TF Serving has no key, and KServe would otherwise put it on the cluster's public gateway.
    networking.kserve.io/visibility: cluster-local
spec:
  predictor:
    minReplicas: 1
    maxReplicas: 10
    model:
      modelFormat: {name: tensorflow}
      runtime: kserve-tensorflow-serving
      # KServe's default is too old to have the tokenizer's ops.
      runtimeVersion: 2.20.0
      storageUri: pvc://re2/root/serving/re2
      args:
        - --tensorflow_intra_op_parallelism=1
        - --tensorflow_inter_op_parallelism=2
        - --num_load_threads=2
        - --load_retry_interval_micros=5000000
        - --enable_profiler=false
      # gRPC. Without `ports`, KServe exposes REST.
      ports:
        - {name: h2c, containerPort: 9000, protocol: TCP}
      resources:
        requests: {cpu: "2", memory: 2Gi}
        limits: {cpu: "2", memory: 3Gi}
