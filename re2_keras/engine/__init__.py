"""RE2 in C, for answering on a CPU without TensorFlow. Start from `engine.Engine`."""
