"""A model as Keras objects, and the answers that it gives in TensorFlow."""
