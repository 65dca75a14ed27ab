"""What stops data or a model. Only the probe, in a process of its own, needs TensorFlow."""
