"""The servers behind `re2 serve`. Only `startup` imports no TensorFlow."""
