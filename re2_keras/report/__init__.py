"""Self-contained HTML pages: the report on a model, and the explanation of one pair."""
