"""Finds the rows that are the same thing, in one table or between two."""
