"""Search among labelled entries, beside TF-IDF and a small transformer."""
