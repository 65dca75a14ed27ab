"""Finds the entries of a collection that a text matches, on the engine."""
