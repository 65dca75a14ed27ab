"""The gRPC clients, which need no TensorFlow."""
