"""Keeps `python -m re2_cli` working. It is the same as `re2` and `python -m re2_keras`."""
