"""A model as plain data, and the folder that stores it. Nothing here needs TensorFlow."""
