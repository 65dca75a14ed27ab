"""From a file, a frame or rows to pairs, and from results back to a file."""
