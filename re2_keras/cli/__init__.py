"""The library's commands. Each checks its input before it imports TensorFlow."""
