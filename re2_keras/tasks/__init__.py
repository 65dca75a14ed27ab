"""What the labels mean: each task's targets, outputs and metrics, in NumPy alone."""
