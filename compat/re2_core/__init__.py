"""Forwards two names that users copied from an earlier `examples/demo.py`."""
